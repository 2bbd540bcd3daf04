"""`throughline propose`, against a bare origin and stand-ins for gh and glab."""

import html
import json
import os
import sys

import pytest
from markdown_it import MarkdownIt

from tests.support import designs
from tests.support.designs import ADR, ADR_PATH, CRITIQUE, PRD, TDD, TDD_PATH, answer, judgement, write
from tests.support.sandbox import text_of
from tests.support.scripted_model import ScriptedModel

URL = "https://forge.example/dev/shop/pull/7"
# It lists a stranger's request from a fork's branch of the same name, and ours once it has been created.
STAND_IN = f"""#!{sys.executable}
import json, pathlib, sys
me = pathlib.Path(sys.argv[0])
state, log, verb = me.with_suffix(".state"), me.with_name("calls"), sys.argv[2]
if state.read_text() in ("absent", "no " + verb):
    sys.exit("not signed in")
if verb == "list":
    ours = dict(number=7, iid=7, url="{URL}", web_url="{URL}", isCrossRepository=False)
    ours |= dict(source_project_id=1, target_project_id=1)
    fork = ours | dict(number=3, iid=3, isCrossRepository=True, source_project_id=2)
    print(json.dumps([fork, ours] if log.exists() else [fork]))
else:
    with log.open("a") as file:
        print(json.dumps([me.name, *sys.argv[1:], sys.stdin.read()]), file=file)
    print("Creating...\\n{URL}")
"""


@pytest.fixture
def shop(wired):
    designs.name_the_user(wired)
    wired.commit({"docs/PRD.md": PRD, "greeter.py": ""})
    (programs := wired.root / "bin").mkdir()
    for name in ("gh", "glab"):  # always both, so that no real one is ever started
        (programs / name).write_text(STAND_IN)
        (programs / name).chmod(0o700)
        set_state(wired, name, "absent")
    wired.env["PATH"] = os.pathsep.join([str(programs), wired.env["PATH"]])
    return wired


@pytest.fixture
def origin(shop):
    shop.git("clone", "-q", "--bare", ".", str(folder := shop.root / "origin.git"))
    shop.git("remote", "add", "origin", str(folder))
    return folder


@pytest.fixture
def judge(shop):
    with ScriptedModel() as model:
        designs.install_clients(shop, model)

        def run(*contents):
            model.scripts[CRITIQUE] = [answer("claude", content) for content in contents]
            return [shop.run("critique", "--author", "claude:opus").returncode for _ in contents]

        yield run


def set_state(box, program, state):
    (box.root / f"bin/{program}.state").write_text(state)


def calls(box):
    return [json.loads(line) for line in text_of(box.root / "bin/calls").splitlines()]


def assume(box, name, outcome, skill="prd-author"):
    box.ok("draft", "answer", skill, f"assumption: {name}", "Is it so?", outcome)


def has_draft(box, skill="prd-author"):
    return bool(box.json("draft", "show", skill)["interview"])


def revise_prd(box):
    write(box, {"docs/PRD.md": PRD.replace("greets by name", "greets by first name")})


def test_only_the_prd_is_committed_and_other_work_stays_as_it_was(shop):
    revise_prd(shop)
    write(shop, {"staged.py": "", "greeter.py": "edited", "new.py": "", TDD_PATH: TDD})
    shop.git("add", "staged.py")
    main, others = shop.git("rev-parse", "main"), shop.git("status", "--short", "--", ":!docs/PRD.md")

    printed = shop.ok("propose", "prd", "names")

    assert shop.git("diff", "--name-only", "main", "docs/prd/names") == "docs/PRD.md"
    assert (shop.git("rev-parse", "main"), shop.git("status", "--short")) == (main, others)
    assert all(text in printed for text in ("There is no origin", "Changed: FR-1", "Cascade: none"))


def test_a_prd_lists_what_it_makes_stale_and_what_was_waived(shop):
    untouched = TDD.replace("0001", "0002").replace("FR-1", "FR-2")
    shop.commit({TDD_PATH: TDD, ADR_PATH: ADR, "docs/tdd/0002-farewell.md": untouched})
    write(shop, {"docs/PRD.md": PRD.replace("FR-1 ", "FR-3 ")})
    assume(shop, "one language", "waived: ask @ada\n/merge\n## Closes #1 <!--")
    assume(shop, "a terminal", "resolved: it is one")

    body = shop.json("propose", "prd", "names")["body"]

    assert f"- {TDD_PATH} (draft) cites FR-1\n- {ADR_PATH} (accepted) cites FR-1\n" in body
    assert "one language — waived: ask" in body
    assert [text for text in ("farewell", "a terminal", "@ada", "\n/merge", "#1", " <!--") if text in body] == []
    assert not has_draft(shop)


@pytest.mark.parametrize(
    ("program", "update"),
    [("gh", ["api", "repos/dev/shop/pulls/7", "--method=PATCH"]), ("glab", ["mr", "update", "7"])],
)
def test_one_pull_request_is_opened_and_a_repeat_updates_it(shop, origin, program, update):
    set_state(shop, program, "ready")
    revise_prd(shop)
    assume(shop, "one language", "waived: later")

    first, second = shop.json("propose", "prd", "names"), shop.json("propose", "prd", "names")

    created, updated = calls(shop)
    assert first == second
    assert (first["url"], created[2], updated[1:4]) == (URL, "create", update)
    assert all("waived: later" in " ".join(call) for call in (created, updated))
    assert shop.git("log", "--format=%s", "main..docs/prd/names", cwd=origin) == "PRD: names"


def test_where_no_program_serves_origin_the_branch_is_pushed_and_the_text_printed(shop, origin):
    revise_prd(shop)

    printed = shop.ok("propose", "prd", "names")

    assert "Open a pull request into main with this:\n\nPRD: names\n\n## Requirements" in printed
    assert shop.git("rev-parse", "docs/prd/names", cwd=origin) == shop.git("rev-parse", "HEAD")


def test_a_failed_pull_request_keeps_the_draft_and_can_be_tried_again(shop, origin):
    set_state(shop, "gh", "no create")
    revise_prd(shop)
    assume(shop, "one language", "waived: later")

    failed = shop.run("propose", "prd", "names")

    assert (failed.returncode, "gh pr create failed: not signed in" in failed.stdout, has_draft(shop)) == (
        1,
        True,
        True,
    )
    set_state(shop, "gh", "ready")
    assert (shop.json("propose", "prd", "names")["url"], has_draft(shop)) == (URL, False)


def test_offline_the_commit_is_made_and_the_text_printed(shop, origin):
    origin.rename(shop.root / "gone")
    revise_prd(shop)

    done = shop.run("propose", "prd", "names")

    assert (done.returncode, "git fetch failed" in done.stdout, "Cascade: none" in done.stdout) == (1, True, True)
    assert shop.git("log", "-1", "--format=%s") == "PRD: names"


def test_unpushed_commits_of_main_are_not_published(shop, origin):
    shop.commit({"private.py": ""})
    revise_prd(shop)

    done = shop.run("propose", "prd", "names")

    assert (done.returncode, "push main" in done.stdout) == (1, True)
    assert shop.git("branch", "--format=%(refname:short)", cwd=origin) == "main"


def test_a_branch_with_other_commits_is_refused(shop):
    shop.git("switch", "-qc", "feature")
    shop.commit({"feature.py": ""})
    revise_prd(shop)

    done = shop.run("propose", "prd", "names")

    assert (done.returncode, "feature.py" in done.stderr, shop.git("branch", "--show-current")) == (2, True, "feature")


def test_an_earlier_proposal_of_that_name_is_never_overwritten(shop):
    revise_prd(shop)
    shop.ok("propose", "prd", "names")
    earlier = shop.git("rev-parse", "HEAD")
    shop.git("switch", "-q", "main")
    write(shop, {"docs/PRD.md": PRD + "\nMore.\n"})

    assert "another slug" in shop.run("propose", "prd", "names").stderr
    assert shop.git("rev-parse", "docs/prd/names") == earlier


@pytest.mark.parametrize(
    ("arguments", "files", "cause"),
    [
        (["prd", "names"], {}, "does not differ"),
        (["prd", "../main"], {"docs/PRD.md": PRD + "More.\n"}, "try main"),
        (["design", "x", "--waive", " "], {TDD_PATH: TDD}, "needs the reason"),
        (["design", "x", "--waive", "Late"], {TDD_PATH: TDD.replace("None are new.", "TBD")}, "lint errors"),
        (["design", "x", "--waive", "Late"], {TDD_PATH: TDD, "docs/PRD.md": PRD.replace("by name", "all")}, "PRD"),
        (["design", "x"], {TDD_PATH: TDD}, "have no critique"),
    ],
)
def test_a_refusal_makes_no_branch(shop, arguments, files, cause):
    write(shop, files)

    done = shop.run("propose", *arguments)

    assert (done.returncode, cause in done.stderr, shop.git("branch")) == (2, True, "* main")


@pytest.mark.parametrize(
    ("arguments", "files"),
    [(["prd", "x"], {"docs/PRD.md": PRD + "\nMore.\n"}), (["design", "x", "--waive", "Late"], {TDD_PATH: TDD})],
)
def test_a_document_committed_on_main_is_named_with_a_way_to_review_it(shop, origin, arguments, files):
    shop.commit(files)

    refused = shop.run("propose", *arguments).stderr

    assert f"{min(files)} is already committed on main" in refused
    shop.git(*refused.split("`")[1].split()[1:])
    assert shop.json("propose", *arguments)["pushed"]


def test_a_design_carries_the_verdict_on_exactly_its_content(shop, judge):
    write(shop, {TDD_PATH: TDD, ADR_PATH: ADR})
    assume(shop, "short names", "waived: rare", "tdd-author")
    assert judge(judgement(blocking=False)) == [0]
    for path, judged in {TDD_PATH: TDD, "docs/PRD.md": PRD}.items():
        write(shop, {path: judged + "\n## Notes\nAn afterthought.\n"})
        assert "have no critique" in shop.run("propose", "design", "greeting").stderr
        write(shop, {path: judged})

    body = shop.json("propose", "design", "greeting")["body"]

    expected = ["Greeting (draft), for FR-1", "Plain text (accepted)", "Verdict: PASS", "claude:sonnet", "waived: rare"]
    assert [text for text in expected if text not in body] == []
    assert shop.git("diff", "--name-only", "main", "docs/design/greeting").split() == [ADR_PATH, TDD_PATH]
    assert not has_draft(shop, "tdd-author")
    assert shop.json("propose", "design", "greeting")["body"] == body


def test_a_later_block_stands_and_a_waiver_shows_it(shop, judge):
    write(shop, {TDD_PATH: TDD})
    assert judge(judgement(), judgement("block", blocking=True)) == [0, 1]
    assert "The critique blocked" in shop.run("propose", "design", "greeting").stderr

    body = shop.json("propose", "design", "greeting", "--waive", "A prototype")["body"]

    assert all(text in body for text in ("Verdict: BLOCK, waived", "greet has no signature", "waived: A prototype"))


def test_a_commit_hook_that_rewrites_the_design_voids_its_verdict(shop, judge):
    write(shop, {TDD_PATH: TDD, ".git/hooks/pre-commit": f"#!/bin/sh\necho More. >> {TDD_PATH}\ngit add {TDD_PATH}\n"})
    (shop.repo / ".git/hooks/pre-commit").chmod(0o700)
    assert judge(judgement()) == [0]

    assert "have no critique" in shop.run("propose", "design", "greeting").stderr


def test_a_renamed_design_is_proposed_from_a_subfolder_with_its_removal(shop):
    shop.commit({TDD_PATH: TDD})
    shop.git("mv", TDD_PATH, "docs/tdd/0001-héllo there.md")

    body = shop.json("propose", "design", "rename", "--waive", "Only a name", cwd=shop.repo / "docs")["body"]

    assert f"{TDD_PATH}: removed" in body
    assert shop.git("status", "--short") == ""


def test_being_behind_origin_is_said_and_is_no_change(shop, origin):
    shop.commit({ADR_PATH: ADR})
    shop.git("push", "-q", "origin", "main")
    shop.git("reset", "-q", "--hard", "HEAD~")
    write(shop, {TDD_PATH: TDD})

    done = shop.run("propose", "design", "greeting", "--waive", "A prototype")

    assert (done.returncode, ADR_PATH in done.stderr, "## ADRs\n\nNone." in done.stdout) == (0, True, True)


def test_a_design_can_follow_from_the_branch_of_a_squashed_prd(shop, origin):
    revise_prd(shop)
    shop.ok("propose", "prd", "names")
    squashed = shop.git("commit-tree", "-p", "main", "-m", "Squashed", "HEAD^{tree}")
    shop.git("push", "-q", "origin", f"{squashed}:main")
    write(shop, {TDD_PATH: TDD})

    done = shop.run("propose", "design", "greeting", "--waive", "A prototype")

    assert (done.returncode, done.stderr) == (0, "")
    assert shop.git("diff", "--name-only", "main", "docs/design/greeting", cwd=origin) == TDD_PATH


def test_assumptions_of_a_merged_proposal_do_not_return(shop):
    revise_prd(shop)
    assume(shop, "one language", "waived: later")
    shop.ok("propose", "prd", "names")
    shop.git("branch", "-f", "main")
    write(shop, {"docs/PRD.md": PRD})

    assert "one language" not in shop.ok("propose", "prd", "names")


def test_what_a_reviewer_pushed_to_the_branch_is_never_overwritten(shop, origin):
    revise_prd(shop)
    shop.ok("propose", "prd", "names")
    theirs = shop.git("commit-tree", "-p", "HEAD", "-m", "Suggestion", "HEAD^{tree}")
    shop.git("push", "-q", "origin", f"{theirs}:docs/prd/names")
    write(shop, {"docs/PRD.md": PRD + "\nMore.\n"})

    done = shop.run("propose", "prd", "names")

    assert (done.returncode, "pull them" in done.stdout) == (1, True)
    assert shop.git("rev-parse", "docs/prd/names", cwd=origin) == theirs


@pytest.mark.parametrize("branch", ["feature", "docs/prd/names"])
def test_a_file_that_was_committed_and_removed_is_not_published(shop, origin, branch):
    shop.git("switch", "-qc", branch)
    shop.commit({"key.pem": "quince"})
    shop.git("revert", "--no-edit", "HEAD")
    revise_prd(shop)

    done = shop.run("propose", "prd", "names")

    assert (done.returncode, "key.pem" in done.stdout) == (1, True)
    assert shop.git("branch", "--format=%(refname:short)", cwd=origin) == "main"


def test_other_commits_on_the_branch_are_published_only_by_their_author(shop, origin):
    revise_prd(shop)
    shop.ok("propose", "prd", "names")
    shop.commit({"sketch.py": ""})

    assert "sketch.py" in shop.run("propose", "prd", "names").stdout
    shop.git("push", "-q")
    assert shop.json("propose", "prd", "names")["pushed"]


def test_a_linked_design_is_refused(shop):
    write(shop, {"notes.md": TDD, "docs/tdd/.gitkeep": ""})
    (shop.repo / TDD_PATH).symlink_to("../../notes.md")

    assert "is a link" in shop.run("propose", "design", "greeting", "--waive", "Late").stderr


def test_an_answer_is_rendered_as_it_was_written(shop):
    written = r"waived: `List<T>` in __init__.py, *.py or *.md, [safe](https://x.example) &commat;ada a\*b fixes GH-1"
    revise_prd(shop)
    assume(shop, "types", written)

    body = shop.json("propose", "prd", "names")["body"]

    assert html.escape(written) in MarkdownIt().render(body).replace("\u2060", "")
    assert "GH-1" not in body


def test_an_adr_merged_meanwhile_voids_the_verdict(shop, origin, judge):
    shop.commit({ADR_PATH: ADR})
    with_adr = shop.git("rev-parse", "HEAD")
    shop.git("reset", "-q", "--hard", "HEAD~")
    write(shop, {TDD_PATH: TDD})
    assert judge(judgement()) == [0]
    shop.git("push", "-q", "origin", f"{with_adr}:main")

    assert "have no critique" in shop.run("propose", "design", "greeting").stderr


def test_a_verdict_given_while_behind_survives_catching_up(shop, judge):
    shop.commit({ADR_PATH: ADR})
    shop.git("switch", "-qc", "behind", "HEAD~")
    write(shop, {TDD_PATH: TDD})
    assert judge(judgement()) == [0]

    shop.git("merge", "-q", "main")

    assert "Verdict: PASS" in shop.ok("propose", "design", "greeting")
