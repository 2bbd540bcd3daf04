"""Clashes, links and repeats, whatever the format."""

import json

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from packages_app.models import Package
from packages_app.services import lifecycle, planning
from tests.support.imports import log_of, notes_of, package, queue
from throughline_site.core.models import JournalEntry
from throughline_site.core.refusals import Forbidden, Invalid
from throughline_site.workspace.services.moving import import_records
from throughline_site.workspace.services.records import get_history, search


def issue(id, after=(), parent=None, **fields):
    links = [{"depends_on_id": one, "type": "blocks"} for one in after]
    links += [{"depends_on_id": parent, "type": "parent-child"}] * bool(parent)
    return {"id": id, "title": f"Issue {id}", "created_at": "2026-05-01T09:00:00Z", "dependencies": links} | fields


def bring(caller, *issues, **options):
    return import_records(caller, {"issues.jsonl": "\n".join(map(json.dumps, issues))}, **options)


def test_an_agent_cannot_import(agent):
    with pytest.raises(Forbidden):
        bring(agent, issue("a"))


def test_a_taken_id_changes_and_links_follow_it(human, make_package):
    make_package("done", "a", "Ours")
    issues = issue("a"), issue("b", ["a"]), issue("a-2")

    summary = bring(human, *issues)
    bring(human, *issues)

    assert dict(Package.objects.values_list("key", "title")) == {
        "a": "Ours",
        "a-3": "Issue a",
        "b": "Issue b",
        "a-2": "Issue a-2",
    }
    assert package("b").depends_on == ["a-3"]
    assert "package a → a-3" in notes_of(summary)


def test_ids_and_text_that_cannot_be_stored_as_they_are(human):
    bring(human, issue("../x"), issue(".."), issue("A"), issue("a"), issue("n", title="t" * 600, notes="a\0b\ud800"))

    assert [*Package.objects.order_by("number").values_list("key", "slug")] == [
        *[("..-x", "x"), ("..-", "2~"), ("A", "a"), ("a", "4~a"), ("n", "n")]
    ]
    assert (len(package("n").title), package("n").decisions_made) == (500, "a\ufffdb\ufffd")
    assert "t" * 600 in log_of("n")[0]


def test_a_dangling_dependency_makes_a_draft_until_it_arrives(human):
    summary = bring(human, issue("b", ["a"]))

    assert (package("b").status, package("b").depends_on) == ("draft", [])
    assert log_of("b") == ["Kept from Beads:\ndepends on (is missing): a"]
    assert "b depends on a" in notes_of(summary)

    bring(human, issue("b", ["a"]), issue("a"))

    assert (package("b").status, queue(human)) == ("ready", ["a"])


def test_a_cycle_loses_only_the_link_that_closes_it(human):
    summary = bring(human, issue("a", ["b"]), issue("b", ["c"]), issue("c", ["a"]), issue("d", ["a"]))

    assert [package(key).depends_on for key in "abcd"] == [["b"], ["c"], [], ["a"]]
    assert "closes a cycle is kept as text: c depends on a" in notes_of(summary)


def test_children_of_a_deferred_parent_are_not_ready(human):
    bring(human, issue("epic", status="deferred"), issue("child", parent="epic"))

    assert queue(human) == []


def test_a_repeat_takes_what_changed_there_and_keeps_what_changed_here(human):
    bring(human, issue("a", status="deferred", description="First", notes="First"))
    planning.update_package(human, "a", title="Our title", goal="Ours")
    comments = [{"text": "Later", "created_at": "2026-05-02T09:00:00Z"}]
    changed = issue("a", status="deferred", description="Theirs", notes="Second thoughts", comments=comments)

    summary = bring(human, changed)

    assert (package("a").title, package("a").goal, package("a").decisions_made) == (
        "Our title",
        "Ours",
        "Second thoughts",
    )
    assert "ours stays: package a: goal" in notes_of(summary)
    assert {"decisions_made": "First"} in [one.replaced for one in get_history(human, "package", "a").results]
    assert len(search(human, "thoughts").results) == 1
    assert "package a: goal" in notes_of(bring(human, changed))
    assert log_of("a") == ["Later"]


def test_a_repeat_moves_the_queue_and_the_labels(human):
    bring(human, issue("a", labels=["x"]), issue("b", ["a"]), issue("p"), issue("c", parent="p"))

    bring(human, issue("a", status="closed", labels=["y"]), issue("b", ["a"]), issue("p"), issue("c"))

    assert queue(human) == ["b", "p", "c"]
    assert package("a").closed_at
    assert [one.name for one in package("a").label_index.all()] == ["y"]


def test_a_repeat_leaves_a_claimed_package_and_one_that_left_the_source(human, agent):
    bring(human, issue("a"), issue("b"))
    lifecycle.claim_next(agent)

    summary = bring(human, issue("a", status="closed", description="New"))

    assert (package("a").status, package("a").holder, package("a").goal) == ("in-progress", "session s1", "")
    assert "No longer in the source, and kept here: package b" in notes_of(summary)


def test_another_record_with_a_known_id_overwrites_nothing(human):
    bring(human, issue("a"))

    bring(human, issue("a", title="Another", created_at="2026-06-01T09:00:00Z"))

    assert (package("a").title, package("a-2").title) == ("Issue a", "Another")


def test_a_prefix_keeps_two_sources_apart(human):
    bring(human, issue("a"))

    bring(human, issue("a"), issue("b", ["a"]), prefix="web-")

    assert package("web-b").depends_on == ["web-a"]


def test_a_refusal_after_the_first_write_undoes_everything(human):
    bring(human, issue("a", status="deferred"), issue("b"))
    planning.update_package(human, "a", depends_on=["b"])
    entries = JournalEntry.objects.count()

    with pytest.raises(Invalid, match="cycle"):
        bring(human, issue("a", status="deferred"), issue("b", ["a"]), issue("new"))

    assert (Package.objects.count(), package("b").depends_on, JournalEntry.objects.count()) == (2, [], entries)


IDS = st.sampled_from("abcdef")
ISSUES = st.lists(
    st.builds(issue, IDS, st.lists(IDS, max_size=3), st.none() | IDS, status=st.sampled_from(["open", "closed"])),
    min_size=1,
    unique_by=lambda one: one["id"],
)


@settings(max_examples=60)
@given(first=ISSUES, second=ISSUES)
def test_any_links_give_a_queue_that_follows_the_rules(human, first, second):
    with transaction.atomic():
        bring(human, *first)
        assert bring(human, *first).records["package"].unchanged == len(first)
        bring(human, *({one["id"]: one for one in first + second}).values())

        rows = {one.key: one for one in Package.objects.all()}
        for one in rows.values():
            has_open_child = any(other.parent == one.key and other.status == "ready" for other in rows.values())
            assert one.waiting == (has_open_child or any(rows[key].status != "done" for key in one.depends_on))
        transaction.set_rollback(True)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "type", "title"]), inner),
    max_leaves=4,
)
NAMES = "id title status priority labels dependencies comments parent created_at subtasks assignee description _type"


@settings(max_examples=150)
@given(fields=st.dictionaries(st.sampled_from(NAMES.split()), VALUES, max_size=3), is_task=st.booleans())
def test_odd_values_are_imported_or_refused(human, fields, is_task):
    record = {"id": 1, "title": "T"} | fields
    files = {"t.json": json.dumps({"tasks": [record]})} if is_task else {"i.jsonl": json.dumps(record)}
    try:
        outcome = str(import_records(human, files, dry_run=True).records["package"])
    except Invalid as refusal:
        outcome = str(refusal)

    assert "added=" in outcome or "line 1" in outcome


@pytest.mark.parametrize("criteria", ["", "## Acceptance criteria\n{} works."])
def test_two_packages_with_one_id_and_no_goal_are_not_the_same(human, criteria):
    for title in ("Login", "Export", "Login"):
        import_records(human, {"001.md": f"# {title}\nStatus: ready\n{criteria.format(title)}"})

    assert dict(Package.objects.values_list("key", "title")) == {"001": "Login", "001-2": "Export"}


def test_a_package_with_no_goal_is_known_by_its_criteria_under_a_new_title(human):
    for title in ("Login", "Sign in"):
        import_records(human, {"001.md": f"# {title}\n## Acceptance criteria\nA password opens it."})

    assert dict(Package.objects.values_list("key", "title")) == {"001": "Sign in"}
