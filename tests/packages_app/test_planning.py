import unicodedata

import pytest

from packages_app.models import Package
from packages_app.services.planning import add_package, create_package, create_plan, triage_package, update_package
from packages_app.services.reading import get_package, list_packages, list_ready
from throughline_site.core.refusals import Conflict, Invalid, NotFound, WrongState
from throughline_site.workspace.services.records import get_history, search

AWKWARD_IDS = ["007", "7", "1.10", "1.1", "añadir", unicodedata.normalize("NFD", "añadir"), "PKG-1", "pkg-1", "pkg 1"]
AWKWARD_IDS += ["...", ".hidden", "con", "NUL.txt", "C:", "%2e%2e", "a?b#c", "𠀀" * 120, "𠀀" * 119, "ß", "ss", "2~"]


def test_ids_round_trip_and_get_files_of_their_own(human):
    for id in AWKWARD_IDS:
        create_package(human, id, "T")

    assert [get_package(human, id).id for id in AWKWARD_IDS] == AWKWARD_IDS
    slugs = list(Package.objects.values_list("slug", flat=True))
    assert len({unicodedata.normalize("NFD", slug).casefold() for slug in slugs}) == len(AWKWARD_IDS)
    assert not [slug for slug in slugs if slug in ("con", "nul.txt") or slug[0] == "." or len(slug.encode()) > 250]


def test_a_title_alone_gets_the_next_free_number(human):
    create_package(human, "PKG-2", "Taken")

    assert add_package(human, "Next").id == "PKG-3"


def test_an_absent_field_stays_and_an_empty_one_clears(human, make_package):
    make_package(id="epic")
    package = make_package(goal="G", out_of_scope="O", labels=["a"], parent="epic", depends_on=[])

    edited = update_package(human, package.key, goal="", labels=[], parent="", title=None)

    assert (edited.goal, edited.labels, edited.parent, edited.out_of_scope) == ("", [], None, "O")


def test_a_stale_edit_conflicts(human, make_package):
    package = make_package()
    update_package(human, package.key, goal="First", expected_version=1)

    with pytest.raises(Conflict, match="version 2, not 1"):
        update_package(human, package.key, goal="Second", expected_version=1)


def test_history_keeps_replaced_text_and_who_replaced_it(human, make_package):
    package = make_package(goal="The first wording")
    update_package(human, package.key, goal="The second")
    update_package(human, package.key, goal="The second")

    _created, edit = get_history(human, "package", package.key).results

    assert (edit.operation, edit.caller, edit.version) == ("update_package", "planner", 2)
    assert edit.replaced == {"goal": "The first wording"}


def test_only_priority_and_labels_change_after_a_commit(human, make_package):
    package = make_package("ready", labels=["old"])
    with pytest.raises(WrongState, match="returned to draft"):
        update_package(human, package.key, priority=0)

    triage_package(human, package.key, priority=0, labels=["new"])

    assert [row.priority for row in list_packages(human, label="new").results] == [0]
    assert list_packages(human, label="old").results == []


def test_a_plan_may_name_packages_before_it_defines_them(human):
    create_plan(human, [{"id": "b", "title": "B", "depends_on": ["a"]}, {"id": "a", "title": "A"}])

    assert get_package(human, "b").waiting


@pytest.mark.parametrize(
    ("last", "refusal", "message"),
    [
        ({"id": "b", "depends_on": ["a"]}, Invalid, "a → b → a|b → a → b"),
        ({"id": "b", "depends_on": ["b"]}, Invalid, "b → b"),
        ({"id": "b", "depends_on": ["ghost"]}, NotFound, "ghost"),
        ({"id": "a"}, Invalid, "a is in this plan 2 times"),
    ],
)
def test_a_plan_with_a_fault_leaves_nothing(human, last, refusal, message):
    with pytest.raises(refusal, match=message):
        create_plan(human, [{"id": "a", "title": "Marmalade", "depends_on": ["b"]}, {"title": "B"} | last])

    assert not Package.objects.exists()
    assert search(human, "marmalade").results == []


def test_a_child_cannot_depend_on_its_parent(human, make_package):
    make_package(id="epic")

    with pytest.raises(Invalid, match="cycle"):
        create_package(human, "part", "T", parent="epic", depends_on=["epic"])


def test_a_cycle_is_found_at_the_end_of_a_long_chain(human):
    create_plan(human, [{"id": f"n{n}", "title": "T", "depends_on": [f"n{n - 1}"][:n]} for n in range(300)])

    with pytest.raises(Invalid, match="cycle"):
        update_package(human, "n0", depends_on=["n299"])


def test_a_dependency_cannot_be_another_projects(stranger, make_package):
    make_package(id="ours")

    with pytest.raises(NotFound):
        create_package(stranger, "theirs", "T", depends_on=["ours"])


@pytest.mark.parametrize("brief", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_pages_of_the_queue_join_up(human, make_package, brief, reverse):
    packages = [make_package("ready", priority=number % 3) for number in range(7)]
    seen, cursor = [], None

    for _ in range(4):
        page = list_ready(human, limit=2, cursor=cursor, brief=brief, reverse=reverse)
        seen, cursor = seen + [row["id"] if brief else row.id for row in page.results], page.next

    wanted = sorted(packages, key=lambda package: (package.priority, package.number), reverse=reverse)
    assert (seen, cursor) == ([package.key for package in wanted], None)
