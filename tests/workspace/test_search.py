import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from decisions_app.services.decisions import propose_decision
from packages_app.services.discoveries import record_discovery
from packages_app.services.log import append_log
from packages_app.services.planning import create_package, update_package
from packages_app.services.sections import patch_state
from throughline_site.workspace.services.records import search


def found(caller, query, **options):
    return [(hit.kind, hit.id) for hit in search(caller, query, **options).results]


def test_every_kind_is_found_with_titles_first_and_log_lines_last(human):
    create_package(human, "007", "Orders", goal="Move the marmalade ledger to its new home")
    append_log(human, "007", "Counted the marmalade")
    propose_decision(human, "Marmalade", "C", "D")
    record_discovery(human, "risk", "T", "The marmalade totals drift")
    patch_state(human, "roadmap", "More marmalade")

    hits = found(human, "marmalade")

    assert (hits[0], hits[-1]) == (("decision", 1), ("log", "007"))
    assert set(hits[1:-1]) == {("package", "007"), ("discovery", 1), ("section", "roadmap")}
    assert found(human, "marmalade", kind="package") == [("package", "007")]
    assert "«marmalade» ledger" in search(human, "marmalade", kind="package").results[0].snippet


@pytest.mark.parametrize(
    "query",
    [
        "anadir",
        "AÑADIR",
        "invoices",
        "invo",
        "invoic",
        "totals",
        "deploy",
        "deploym",
        "PKG-7",
        '"the invoice"',
        "請求書",
        "NOT",
        "-total",
        "cart.py",
    ],
)
def test_words_are_found_as_people_type_them(human, query):
    create_package(
        human,
        "PKG-7",
        "Añadir the invoice total",
        goal="deployment: do not 新しい請求書を送る",
        paths_glob=["src/cart.py"],
    )

    assert found(human, query) == [("package", "PKG-7")]


def test_all_words_must_match_and_a_phrase_in_order(human):
    create_package(human, "a", "red apple")

    assert found(human, "red pear") == found(human, '"apple red"') == []


def test_an_edit_replaces_what_is_found(human):
    create_package(human, "a", "quince")
    update_package(human, "a", title="medlar")

    assert (found(human, "quince"), found(human, "medlar")) == ([], [("package", "a")])


def test_another_projects_records_are_not_found(human, stranger):
    for caller, id in ((human, "ours"), (stranger, "theirs")):
        create_package(caller, id, "quince")
        append_log(caller, id, "quince")

    assert {id for _, id in found(human, "quince")} == {"ours"}
    assert {id for _, id in found(stranger, "quince")} == {"theirs"}


@given(query=st.text() | st.text('"*^:(){}-+ aANDORNEAR\x00\u0301_'))
@example(query="word " * 5000)
@example(query="\ud800")
def test_anything_typed_is_a_valid_query(human, query):
    assert found(human, query) == []
