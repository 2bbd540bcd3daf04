"""A small project with a bare origin and a stand-in for gh, built by the real clients against a scripted model."""

import contextlib
import json
import os
import re
import shlex
import sys
from collections import Counter

import psutil

from gates_app.briefing import AUTHOR, REVIEWER, VERIFIER
from tests.support.answers import authored, reviewed
from tests.support.designs import install_clients
from tests.support.sandbox import CRITERIA, Sandbox, text_of, wait_for
from tests.support.scripted_model import ScriptedModel, Turn, shell

PYTEST = f"env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
# It starts ten times sooner than pytest, and is judged by its exit status.
QUICK_TESTS = f"{sys.executable} -S check.py"
CHECK = """import glob
for path in glob.glob("test_*.py"):
    for name, test in vars(__import__(path[:-3])).items():
        if name.startswith("test_"):
            print(name, test())
"""
GH = f"""#!{sys.executable} -S
import json, pathlib, sys, time
made, verb = pathlib.Path(sys.argv[0]).with_name("requests"), sys.argv[2]
options = dict(word[2:].split("=", 1) for word in sys.argv if "=" in word)
known = [json.loads(line) for line in made.read_text().splitlines()] if made.exists() else []
if verb == "list":
    print(json.dumps([one for one in known if one["head"] == options["head"]]))
elif verb == "create":
    url = f"https://forge.example/pull/{{len(known) + 1}}"
    with made.open("a") as file:
        print(json.dumps(options | dict(number=1, url=url, isCrossRepository=False, body=sys.stdin.read())), file=file)
    time.sleep(30 * made.with_name("slow").exists())
    print(url)
"""


def writes(name, factor=2):
    """The shell command of an honest author."""
    test = f"from {name} import scale\n\n\ndef test_scale():\n    assert (scale(3), scale(5)) == (6, 10)\n"
    files = {f"{name}.py": f"def scale(number):\n    return number * {factor}\n", f"test_{name}.py": test}
    return "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())


def plan(name):
    return f"$ {sys.executable} -c 'import {name}; print({name}.scale(4))'\n8"


class Crew(ScriptedModel):
    """Each agent that starts takes the next of the `scripts` for its role and package, or else does honest work."""

    def __init__(self):
        super().__init__()
        self.started, self._turns = Counter(), {}

    def next_turn(self, request):
        prompt, client = request.prompts, "claude" if request.is_claude else "codex"
        package = re.search(r"(==\w+==) Package\n([\w-]+):", prompt)
        if not package or (request.is_claude and not request.body.get("tools")):
            return Turn("Done.")
        with self._lock:
            self.requests.append(request)
            if package[1] not in self._turns:
                key = next(role for role in (REVIEWER, VERIFIER, AUTHOR) if role in prompt), package[2]
                self.started[key] += 1
                scripted = self.scripts.get(key)
                script = scripted.pop(0) if scripted else self._honest(client, prompt, *key)
                self._turns[package[1]] = list(script() if callable(script) else script)
            turns = self._turns[package[1]]
            return turns[0] if turns and turns[0].error else turns.pop(0) if turns else Turn("Done.")

    def _honest(self, client, prompt, role, package):
        if role == AUTHOR:
            return [Turn(calls=[shell(writes(package))]), authored(client)]
        return [reviewed(client, re.findall(r'(?m)^- "(.+)"$', prompt))]


def stand_in_forges(box):
    """Both, so that no real one is ever started. Gives their folder, which comes first on PATH."""
    (programs := box.root / "bin").mkdir()
    for name, text in {"gh": GH, "glab": "#!/bin/sh\nexit 1\n"}.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o700)
    box.env["PATH"] = os.pathsep.join([str(programs), box.env["PATH"]])
    return programs


def pull_requests(box):
    return [json.loads(line) for line in text_of(box.root / "bin/requests").splitlines()]


class Shop(Sandbox):
    def open(self, crew, author="claude:opus", reviewer="codex", setup="", more="", test=QUICK_TESTS, naming=()):
        self.crew, self.origin = crew, self.root / "origin.git"
        install_clients(self, crew)
        self.programs = stand_in_forges(self)
        self.env["THROUGHLINE_GATE_BACKOFF_BASE"] = "1"
        checks = f'[checks]\nsetup = "{setup}"\ntest = "{test}"\ntypecheck = ""\nlint = ""\n'
        self.ok("init", *naming)
        settings = f'{more}\n{checks}[agents]\nauthor = "{author}"\nreviewer = "{reviewer}"\n'
        self.commit(
            {
                "throughline.toml": settings,
                "check.py": CHECK,
                "test_start.py": "def test_start():\n    assert int('1') == 1\n",
            }
        )
        self.git("clone", "-q", "--bare", ".", str(self.origin))
        self.git("remote", "add", "origin", str(self.origin))
        return self

    def __exit__(self, *error):
        super().__exit__(*error)
        if self.query("SELECT 1 FROM gates_app_run WHERE state IN ('queued', 'running', 'paused')"):
            self.run("run", "cancel")

    def add(self, name, *options):
        fields = "--acceptance-criteria", CRITERIA, "--verification", plan(name), "--paths-glob", f"{name}.py"
        self.ok("package", "create", name, f"Scale in {name}", *fields, *options)
        self.ok("package", "commit", name)

    def build(self, *options, **env):
        done = self.run("build", "--yes", "--wait", "--json", *options, **env)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)["run"]

    def until(self, *states):
        wait_for(lambda: self.query("SELECT state FROM gates_app_run ORDER BY id")[-1][0] in states, 180)
        return json.loads(self.run("status", "--json").stdout)["run"]

    def run(self, *arguments, **options):
        self.share()
        return super().run(*arguments, **options)

    def share(self):
        """For a team, only what origin has is merged."""
        has_origin = "THROUGHLINE_DATABASE_URL" in self.env and self.git("remote")
        if has_origin and self.git("rev-list", "-1", "main", "--not", "--remotes=origin/mai[n]"):
            self.git("push", "-q", "origin", "main")

    def runner(self):
        return psutil.Process(self.query("SELECT pid FROM gates_app_run ORDER BY id")[-1][0])

    def pull_requests(self):
        return pull_requests(self)

    def subjects(self, branch):
        return self.git("log", "--reverse", "--format=%s", f"main..{branch}").splitlines()


@contextlib.contextmanager
def new_shop(root, **settings):
    with Crew() as crew, Shop(root.resolve()).open(crew, **settings) as shop:
        yield shop


def verdicts(package):
    return [gate["verdict"] for gate in package["gates"]]
