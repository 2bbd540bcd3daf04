"""`why` finds the change that gave a line its behaviour, and says what it cannot know."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from throughline_site.core.git import find_repository
from throughline_site.core.refusals import Invalid, NotFound
from throughline_site.workspace.thread import lines
from throughline_site.workspace.thread.blame import blame

pytestmark = pytest.mark.django_db(databases="__all__")

TOTAL = "def total(cart, rate):\n    net = sum(line.price for line in cart.lines)\n    return net\n"
OTHER = "def describe(cart):\n    return f'{len(cart.lines)} things in the basket, ready for checkout'\n"


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("x=f(1,2)\n", "x = f(1, 2)\r\n", 1),
        ("x = 'a'\n", 'x = "a"\n', 1),
        ("x = f(alpha, beta)\n", "x = f(\n    alpha,\n    beta,\n)\n", 3),
        ("x = f(\n    alpha,\n    beta,\n)\n", "x = f(alpha, beta)\n", 1),
        ("x = alpha + beta\n", "x = (\n    alpha\n    + beta\n)\n", 3),
        ("# one two\n# three four\n", "# one\n# two three\n# four\n", 2),
        ("a = 'x'\nb = 1\n", 'a = "x"\nb = 2\n', 1),
    ],
)
def test_reformatting_is_looked_past(repo, before, after, line):
    written = repo.commit({"a.py": before})
    repo.commit({"a.py": after})

    assert repo.commits(f"a.py:{line}") == [written]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "return a + b\n", "return a\n"),
        ("a.py", "x = ' '.join(words)\n", "x = ''.join(words)\n"),
        ("a.py", "# retry(job)\n", "retry(job)\n"),
        ("a.py", "x = (a + b) * c\n", "x = a + b * c\n"),
        ("a.py", "x = (a,)\n", "x = (a)\n"),
        ("a.sh", "rm -r /usr /lib\n", "rm -r /usr/lib\n"),
        ("a.c", "if (bad);\n", "if (bad)\n"),
        ("a.sh", "echo '$HOME'\n", 'echo "$HOME"\n'),
    ],
)
def test_a_small_change_of_behaviour_is_not_reformatting(repo, name, before, after):
    repo.commit({name: before})
    changed = repo.commit({name: after})

    assert repo.commits(f"{name}:1") == [changed]


@given(st.lists(st.sampled_from(["a", "b1", "+", "f", "'s t'", "=="]), min_size=1, max_size=12), st.randoms())
def test_any_rewrapping_is_recognised_and_a_new_word_never_is(tokens, chance):
    before, after = (" ".join(one + chance.choice(["", "\n"]) for one in tokens).strip().encode() for _ in range(2))
    numbers = range(1, len(lines.split(after)) + 1)

    assert set(lines.reformatted("a.py", before, after, numbers)) == set(numbers)
    assert numbers[-1] not in lines.reformatted("a.py", before, after + b" new", numbers)


def test_a_short_line_is_followed_through_a_rename_a_move_and_a_reformat(repo):
    written = repo.commit({"old.py": TOTAL + OTHER, "shop.py": "import os\n"})
    repo.commit({"old.py": None, "cart.py": TOTAL + OTHER})
    indented = "".join(f"    {line}\n" for line in TOTAL.splitlines())
    moved = repo.commit({"cart.py": OTHER, "shop.py": f"import os\nclass Shop:\n{indented}"})
    tidied = repo.commit({"shop.py": f"import os\nclass Shop:\n{indented}".replace("return net", "return net;")})

    found = repo.why("shop.py:5")

    assert [(one.id, one.path) for one in found.commits] == [(written, "old.py")]
    assert [(one.id, one.reason) for one in found.looked_past] == [(tidied, "reformatted"), (moved, "moved")]
    assert set(repo.commits("shop.py")) == {written, moved}


def test_a_move_within_a_file_is_looked_past_but_a_copy_is_new(repo):
    written = repo.commit({"a.py": TOTAL + OTHER})
    repo.commit({"a.py": OTHER + TOTAL})
    copied = repo.commit({"a.py": OTHER + TOTAL + "x = 1\n", "b.py": TOTAL})

    assert repo.commits("a.py:2") == repo.commits("a.py:4") == [written]
    assert repo.commits("b.py:2") == [copied]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_ignored_revisions_are_read_as_people_save_them(repo, encoding):
    written = repo.commit({"a.py": TOTAL})
    renamed = repo.commit({"a.py": TOTAL.replace("net", "amount")})
    listed = f"\ufeff{renamed[:10].upper()} # names\r\nnonsense\r\n{'f' * 40}\r\n"
    (repo.root / ".git-blame-ignore-revs").write_bytes(listed.encode(encoding))
    repo.git("config", "blame.ignoreRevsFile", "missing")

    assert repo.commits("a.py:2") == [written]


@pytest.mark.parametrize("name", ["a:2", "with space.py", "-n", "--all", 'é"x.py', ":(top)a", "a*[b].py"])
def test_any_name_is_a_name(repo, name):
    repo.commit({"a": "other\nfile\n"})
    written = repo.commit({name: "one\ntwo\n"})

    assert repo.commits(name) == repo.commits(f"{name}:2") == repo.commits(f"{name}:2:7:") == [written]


def test_the_users_git_settings_change_nothing(repo):
    for setting in ("color.ui=always", "log.showRoot=false", "diff.renames=copies", "log.follow=true", "log.date=iso"):
        repo.git("config", *setting.split("="))
    repo.claim("A", "a.py")
    repo.commit({"a.py": TOTAL})

    assert repo.packages("a.py:2") == ["A"]


def test_what_is_not_known_is_said(repo):
    written = repo.commit({"a.py": TOTAL, "logo.png": b"\x89PNG\0\1", "empty": "", "gone.py": OTHER})
    (repo.root / "new.py").write_text("x = 1\n")
    (repo.root / "a.py").write_text(f"import os\n{TOTAL}")
    (repo.root / "gone.py").unlink()

    for target, commits, note in [
        ("new.py:1", [], "untracked"),
        ("a.py:1", [], "not committed"),
        ("a.py", [written], "1 of its lines"),
        ("a.py:2", [written], f"No package is known for {written[:7]}"),
        ("logo.png:3", [written], "binary"),
        ("empty", [written], "empty"),
        ("gone.py:1", [written], "not in the working folder"),
    ]:
        found = repo.why(target)
        assert ([one.id for one in found.commits], found.packages) == (commits, [])
        assert note in found.notes[0]


def test_a_repository_with_no_commit_has_nothing_to_say(repo):
    repo.git("update-ref", "-d", "refs/heads/main")
    repo.claim("A", "a.py")
    (repo.root / "a.py").write_text(TOTAL)
    repo.git("add", "a.py")

    assert ["untracked" in note for note in repo.why("a.py:1").notes] == [True]


def test_bad_places_are_refused(repo):
    repo.commit({"src/a.py": TOTAL})
    (repo.box.root / "secret").write_text("x\n")
    (repo.root / "link").symlink_to(repo.box.root / "secret")

    for target, words in [
        ("src/a.py:4", "has 3 lines"),
        ("src/a.py:0", "no line 0"),
        ("src", "is a folder"),
        ("../secret", "outside"),
        (repo.box.root / "secret", "outside"),
        ("link:1", "outside"),
        ("x" * 300, "too long"),
        ("a\0b", "must be PATH"),
    ]:
        with pytest.raises(Invalid, match=words):
            repo.why(target)
    with pytest.raises(NotFound, match=r"no file src/b\.py "):
        repo.why("src/b.py:1")


def test_a_shallow_clone_does_not_blame_its_oldest_commit(repo):
    repo.commit({"a.py": TOTAL})
    repo.commit({"b.py": OTHER}, "Other\n\nThroughline-Package: B")
    last = repo.commit({"a.py": TOTAL + "x = 1\n"})
    repo.git("clone", "-q", "--depth=2", repo.root.as_uri(), str(clone := repo.box.root / "clone"))

    old, new = (blame(find_repository(clone), f"a.py:{line}") for line in (1, 4))

    assert (old.origins, "git fetch --unshallow" in old.notes[0]) == ([], True)
    assert ([one.commit.id for one in new.origins], new.notes) == ([last], [])


def test_a_linked_worktree_is_read_but_no_other_repository(repo):
    repo.git("worktree", "add", "-q", str(side := repo.box.root / "side"))
    written = repo.commit({"a.py": TOTAL}, cwd=side)
    repo.commit({"a.py": TOTAL}, cwd=(other := repo.box.new_repository(repo.box.root / "other")))

    assert repo.commits(side / "a.py:1") == [written]
    repo.human = repo.human._replace(worktree=str(side))
    assert repo.commits("a.py:1") == [written]
    repo.human = repo.human._replace(worktree=str(other))
    with pytest.raises(NotFound):
        repo.why("a.py:1")


@pytest.mark.parametrize(
    ("name", "block", "line"), [("a.py", "if admin:\n  log()\n", "delete_all()"), ("a.yml", "a:\n  b: 1\n", "c: 2")]
)
def test_leaving_a_block_is_a_change_and_wider_indentation_is_not(repo, name, block, line):
    written = repo.commit({name: f"{block}  {line}\n"})
    repo.commit({name: f"{block}  {line}\n".replace("  ", "    ")})
    assert repo.commits(f"{name}:3-3") == [written]

    dedented = repo.commit({name: f"{block}{line}\n".replace("  ", "    ")})

    assert repo.commits(f"{name}:3") == [dedented]
