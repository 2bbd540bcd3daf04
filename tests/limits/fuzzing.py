"""What the fuzzers share: how long they run, awkward values, and a server with something in it."""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from hypothesis import Phase, seed, settings
from hypothesis import strategies as st

from sessions_app.sample_transcripts import Claude
from tests.support.documents import CLEAN
from tests.support.sandbox import CRITERIA, Http, Sandbox, wait_for

ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", 1)), int(os.environ.get("FUZZ_SEED", 1))

NUMBERS = [0, 1, -1, 2**15, 2**31 - 1, 2**31, 2**53, 2**63 - 1, 2**63, 2**64, -(2**63) - 1, 10**30]
TEXTS = [
    *("", " ", "\n", "\0", "a\0b", "\ud800", "\udcff", "\u202e", "İß", "²", "٣", "\U0001f600", "%", "%00", "%ff", "\\"),
    *("'", '"', "*", "[", "{a,b}", "[z-a]", "..", "../..", "/", "~nobody/x", "--help", ":(top)x", "a:0", "a:9-1"),
    *("0001-01-01", "0001-01-01T00:00:00+23:59", "9999-12-31", "9999-12-31T23:59:59-23:59", "2026-02-30", "9" * 5000),
    *(f"{number}{unit}" for number in (2**31, 2**63, 10**30) for unit in ("", "d")),
    *(letter * length for letter in "xİ\U0001f600" for length in (40, 120, 121, 500, 4096)),
]
ODD = [None, True, 1.5, -0.5, 1e308, 1e11, [], {}, [None], [[]], {"a": []}, {"\0": "\ud800"}, *NUMBERS, *TEXTS]

PACKAGES = ["draft", "ready", "in-progress", "done"]
# By an argument's name: values that lead past the first check.
KNOWN = {
    **dict.fromkeys(("id", "ids", "package_id", "parent", "depends_on", "into_id"), (*PACKAGES, "1", "2", "new")),
    **dict.fromkeys(("since", "until", "revisit_on"), ("2026-01-01", "7d")),
    **dict.fromkeys(("path", "files", "paths_glob"), ("docs/PRD.md", "docs/PRD.md:3", "docs/**")),
    "acceptance_criteria": (CRITERIA,),
    "branch": ("main",),
    "cursor": ("1", "1.1", "9" * 18, "-1." + "9" * 18),
    "name": ("add_package", "list_packages", "get_digest"),
    "query": ("notes", "package"),
    "secret": ("a" * 64,),
    "section": ("focus",),
    "skill": ("prd-author", "tdd-author"),
}


def fuzzed(examples):
    """The same examples on every run, until FUZZ_SEED or FUZZ_ROUNDS is set."""
    quickly = settings(max_examples=examples * ROUNDS, phases=[Phase.explicit, Phase.generate], derandomize=False)
    return lambda test: seed(SEED)(quickly(test))


def spoiled(value, chance, rate, odd=ODD):
    """The same tree, with about `rate` of its nodes replaced, dropped or doubled."""
    if chance.random() < rate:
        return chance.choice(odd)
    if isinstance(value, dict):
        return {name: spoiled(one, chance, rate, odd) for name, one in value.items() if chance.random() > rate / 4}
    if isinstance(value, list):
        kept = [spoiled(one, chance, rate, odd) for one in value if chance.random() > rate / 4]
        return kept * 2 if chance.random() < rate / 4 else kept
    return value


def fitting(schema, chance, name=""):
    """A value of the schema's type. Texts are known or awkward, so only some are valid."""
    match schema:
        case {"enum": choices}:
            return chance.choice(choices)
        case {"anyOf": choices}:
            return fitting(chance.choice(choices), chance, name)
        case {"properties": fields}:
            wanted = [one for one in fields if one in schema.get("required", ()) or chance.random() < 0.25]
            return {one: fitting(fields[one], chance, one) for one in wanted}
        case {"type": "object"}:
            return {chance.choice(TEXTS): fitting(schema.get("additionalProperties", {}), chance)}
        case {"type": "array"}:
            return [fitting(schema.get("items", {}), chance, name) for _ in range(chance.randrange(3))]
        case {"type": "integer"}:
            return chance.choice([1, 2, 3] if chance.random() < 0.8 else NUMBERS)
        case {"type": "boolean"}:
            return chance.random() < 0.5
    return chance.choice(KNOWN.get(name, ("notes",)) if chance.random() < 0.7 else TEXTS)


chances = st.randoms(use_true_random=True)


@contextmanager
def stocked_server(root):
    """Git is its only program and there is no origin, so no call can start a client or reach an address."""
    with Sandbox(root) as box:
        (programs := root / "programs").mkdir()
        (programs / "git").symlink_to(shutil.which("git"))
        box.env["PATH"] = str(programs)
        box.ok("init")
        box.commit(CLEAN)
        box.session = Claude(box.home / ".claude", cwd=box.repo).prompt().run("ls").reply().id
        box.serve()
        box.tokens = {role: box.ok("token", "--role", role) for role in ("agent", "human")}
        _stock(box)
        yield box


def _stock(box):
    human, agent = Http(box.port, box.tokens["human"]), Http(box.port, box.tokens["agent"])
    for steps, id in enumerate(PACKAGES):
        human.call("create_package", id=id, title="A package", acceptance_criteria=CRITERIA)
        if steps:
            human.call("commit_package", id=id)
        for status in PACKAGES[2 : steps + 1]:
            agent.call("set_package_status", id=id, new_status=status)
        agent.call("propose_decision", title=id, context="Why", decision="What")
        agent.call("record_discovery", kind="blocker", title=id, body="What", package_id=id)
    assert human.send("POST", "/api/sync/", {})[0] in (200, 201)
    wait_for(lambda: human.send("GET", "/api/sessions/")[1]["results"])


def faults_logged(box):
    """The end of the server's log, if it holds an error."""
    log = Path(box.root, "serve.log").read_text()
    return log[-6000:] if "Traceback" in log or " ERROR " in log else ""


def encoded(value):
    return json.dumps(value).encode()
