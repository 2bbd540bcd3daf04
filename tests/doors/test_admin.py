import pytest

from decisions_app.models import Decision, Document, Draft, Mirror, Requirement
from decisions_app.services.decisions import propose_decision, ratify_decision
from packages_app.models import Discovery, Package
from packages_app.services.discoveries import record_discovery
from packages_app.services.lifecycle import commit_package
from packages_app.services.log import append_log
from packages_app.services.planning import update_package
from packages_app.services.sections import get_section, patch_state
from throughline_site.core import credentials
from throughline_site.core.models import JournalEntry
from throughline_site.core.services import create_token
from throughline_site.doors.admin import site

PACKAGES = "/admin/packages_app/package/"


pytestmark = pytest.mark.django_db(databases="__all__")


@pytest.fixture
def browser(client, db):
    client.get(credentials.issue_login_path())
    return client


def opened(browser, url):
    """What a browser would post from the page, untouched."""
    form = browser.get(url).context["adminform"].form
    return {field.html_name: str(field.value() or "").replace("\n", "\r\n") for field in form}


def act(browser, record, action, **fields):
    url = f"/admin/{record._meta.app_label}/{record._meta.model_name}/"
    page = browser.post(url, {"action": action, "_selected_action": record.pk, **fields}, follow=True)
    record.refresh_from_db()
    return page.text


def test_without_a_link_there_is_no_way_in(client, db):
    for url in ("/", PACKAGES, "/api/", "/login/tl_wrong/"):
        page = client.get(url, follow=True)
        assert (page.status_code, "throughline login" in page.text) == (403, True)


def test_every_page_opens_and_shows_markup_as_text(browser, owner, make_package):
    markup = "<script>alert(1)</script>"
    package = make_package("in-progress", title=markup, labels=[markup])
    append_log(owner, package.key, markup)
    record_discovery(owner, "risk", markup, markup, package.key)
    propose_decision(owner, markup, markup, markup)
    patch_state(owner, "roadmap", markup), patch_state(owner, "roadmap", "Later"), create_token(owner, name=markup)
    Requirement.add(owner, key="FR-1", title=markup, status="live", text=markup)
    Document.add(owner, path=markup, kind="prd", title=markup, text=markup)
    Draft.add(owner, skill="prd-author", draft_doc=markup)
    Mirror.objects.create(project_id=owner.project_id, branch=markup, findings=[{"message": markup}])

    for model in site._registry:
        base, row = f"/admin/{model._meta.app_label}/{model._meta.model_name}/", model.objects.first()
        for url in [base, f"{base}?q=alert", *([f"{base}{row.pk}/change/", f"{base}{row.pk}/history/"] if row else [])]:
            page = browser.get(url)
            assert (url, page.status_code, markup in page.text) == (url, 200, False)
    assert package.key in browser.get(PACKAGES, {"label_index__name": markup}).text


def test_a_package_is_added_and_edited_through_the_services(browser, human, project):
    browser.post(
        f"{PACKAGES}add/", opened(browser, f"{PACKAGES}add/") | {"title": "T", "goal": "a\r\nb", "labels": "x\r\ny"}
    )
    package = Package.objects.get()
    url = f"{PACKAGES}{package.pk}/change/"

    browser.post(url, opened(browser, url) | {"title": "New", "add_to_log": "Renamed"})

    assert (package.key, package.goal, package.labels) == ("PKG-1", "a\nb", ["x", "y"])
    entries = JournalEntry.objects.filter(door="admin").values_list("operation", "replaced")
    assert list(entries) == [("create_package", {}), ("update_package", {"title": "T"}), ("append_log", {})]


@pytest.mark.parametrize("meanwhile", [commit_package, lambda caller, id: update_package(caller, id, goal="Theirs")])
def test_a_conflict_keeps_what_was_typed_and_saves_nothing(browser, human, make_package, meanwhile):
    package = make_package()
    url = f"{PACKAGES}{package.pk}/change/"
    form = opened(browser, url)
    meanwhile(human, package.key)

    page = browser.post(url, form | {"goal": "What I typed"})

    assert "version 2, not 1" in page.text
    assert "What I typed" in page.text
    assert Package.objects.get().goal != "What I typed"


def test_a_committed_package_takes_notes_and_priority(browser, make_package):
    url = f"{PACKAGES}{make_package('ready').pk}/change/"

    browser.post(url, opened(browser, url) | {"priority": "0", "verification": "pytest"})

    assert Package.objects.values_list("priority", "verification").get() == (0, "pytest")


def test_the_other_forms_save(browser, human):
    forms = {
        "decisions_app/decision": {"title": "T", "context": "C", "decision": "D", "revisit_rule": "2027-06-01"},
        "packages_app/discovery": {"kind": "risk", "title": "T", "body": "B"},
        "packages_app/section": {"name": "roadmap", "content": "First"},
    }
    for model, typed in forms.items():
        assert browser.post(f"/admin/{model}/add/", opened(browser, f"/admin/{model}/add/") | typed).status_code == 302

    again = browser.post("/admin/packages_app/section/add/", {"project": human.project_id, "name": "roadmap"})

    assert "roadmap is at version 1" in again.text
    assert (str(Decision.objects.get().revisit_on), get_section(human, "roadmap").content) == ("2027-06-01", "First")


def test_commit_and_abandon_actions(browser, make_package):
    package, thin = make_package(), make_package(acceptance_criteria="")

    assert ">Commit</button>" in browser.get(f"{PACKAGES}{package.pk}/change/").text
    assert "needs more than 30" in act(browser, thin, "commit_package")
    assert "version 1, not 7" in act(browser, package, "commit_package", seen_version=7)
    act(browser, package, "commit_package")
    assert (package.status, thin.status) == ("ready", "draft")
    assert 'name="reason"' in act(browser, package, "abandon_package")
    act(browser, package, "abandon_package", confirmed="1", reason="Changed plan")
    assert package.log_entries.last().entry == "Abandoned: Changed plan"


def test_bulk_actions_leave_mirrored_records_alone(browser, make_package):
    mirrored, listing = make_package("ready"), "/admin/packages_app/package/"
    Package.objects.update(source="docs/tdd/0001-a.md")
    assert [name in browser.get(listing).text for name in ("start_build", "abandon_package")] == [True, False]
    plain = make_package("ready")
    assert "abandon_package" in browser.get(listing).text

    alone = browser.post(listing, {"action": "abandon_package", "_selected_action": [mirrored.pk]}, follow=True)
    browser.post(listing, {"action": "redraft_package", "_selected_action": [mirrored.pk, plain.pk]})

    assert ("passes over 1 mirrored" in alone.text, 'name="reason"' in alone.text) == (True, False)
    assert list(Package.objects.order_by("pk").values_list("status", flat=True)) == ["ready", "draft"]


def test_ratify_supersede_and_absorb_actions(browser, human):
    ratify_decision(human, propose_decision(human, "Old", "C", "D").id)
    propose_decision(human, "New", "C", "D"), record_discovery(human, "risk", "T", "B")
    (old, new), found = Decision.objects.order_by("number"), Discovery.objects.get()

    assert "must be ratified" in act(browser, old, "supersede_decision", confirmed="1", new_id="2")
    act(browser, new, "ratify_decision")
    act(browser, old, "supersede_decision", confirmed="1", new_id="2")
    act(browser, found, "absorb_discovery", confirmed="1", into_kind="decision", into_id="2")

    assert (old.superseded_by, new.status, found.status) == (2, "ratified", "absorbed")


def test_nothing_can_be_deleted(browser, make_package):
    assert browser.post(f"{PACKAGES}{make_package().pk}/delete/", {"post": "yes"}).status_code == 403
