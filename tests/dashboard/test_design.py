"""The design pages, and what mirrored records offer."""

import pytest
from playwright.sync_api import expect

from decisions_app.models import Decision, Document, Mirror, Requirement
from decisions_app.services.drafts import list_drafts, save_answer
from packages_app.models import Package
from tests.dashboard.keys import press
from throughline_site.core import credentials
from throughline_site.doors.dashboard.prose import file_as_html
from throughline_site.doors.demo import documents

MARKUP = "<img src=x onerror=alert(1)>"
SPEC = f"# Feature {MARKUP}\n\n## Requirements\n\n- **FR-001**: Quince {MARKUP}\n"


@pytest.fixture
def browser(client, db):
    client.get(credentials.issue_login_path())
    return client


def test_the_matrix_follows_a_merge_and_shows_what_is_uncovered_or_changed(site, size):
    page = site.open("/p/1/board/", size)
    press(page, "Design")
    expect(page.locator("main")).to_contain_text("No requirement yet")

    documents.commit_all(site.repo)
    press(page, "Sync now")

    expect(page.locator("#toast")).to_contain_text("Synced")
    statuses = page.locator("#matrix .tags")
    expect(statuses).to_have_text(
        ["Implemented Broken thread", "Designed", "DesignedChanged since its design", "Uncovered"]
    )
    press(page, "Changed 1")
    expect(statuses).to_have_count(1)
    press(page, "FR-3 Codes expire")
    expect(page.locator("#texts")).to_contain_text("time zone")
    press(page, "Discount codes")
    press(page, "ADR 0001")
    page.locator("#record a").press("Enter")
    expect(page.locator(".source a")).to_have_text("docs/adr/0001-totals-on-the-server.md")


def test_search_leads_to_an_id_with_a_slash_and_markup_stays_text(site):
    site.commit({"specs/001-a b/spec.md": SPEC, "docs/tdd/0001-a.md": f"# TDD 0001: {MARKUP}\nStatus: draft\n"})
    site.ok("sync")
    site.ok("draft", "answer", "prd-author", MARKUP, MARKUP, MARKUP)
    page = site.open("/search/?q=quince")
    hits = [link.get_attribute("href") for link in page.locator("main .hits a").all()]
    assert sorted(hits) == ["/p/1/documents/2/", "/p/1/requirements/001-a%20b/FR-001/"]

    for path in [*hits, "/p/1/requirements/", "/p/1/documents/", "/p/1/drafts/"]:
        page.goto(path)
        expect(page.locator("body")).to_have_attribute("data-live", "on")
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)
    press(page, "Documents")
    page.get_by_role("link", name="Findings").press("Enter")
    expect(page.locator("#findings")).to_contain_text("There is no Approach section")


def test_a_sync_says_when_origin_cannot_be_fetched(site):
    site.git("remote", "add", "origin", str(site.root / "gone"))
    page = site.open("/p/1/documents/")

    press(page, "Sync now")

    expect(page.locator("#toast")).to_contain_text("Origin could not be fetched")


@pytest.mark.django_db(databases="__all__")
def test_requirements_are_paged(browser, owner):
    for number in range(51):
        Requirement.add(owner, key=f"FR-{number}", title="T", status="live", source="docs/PRD.md")
    path = f"/p/{owner.project_id}/requirements/"

    first, second = browser.get(path), browser.get(f"{path}?status=uncovered&cursor=50")

    assert [page.text.count('role="rowheader"') for page in (first, second)] == [50, 1]
    assert ["Next page" in page.text for page in (first, second)] == [True, False]
    assert browser.get(f"{path}FR-99/").status_code == 404


@pytest.mark.django_db(databases="__all__")
@pytest.mark.parametrize(
    ("status", "offered"), [("ready", []), ("in-progress", ["release_package"]), ("done", []), ("abandoned", [])]
)
def test_a_mirrored_record_offers_nothing_that_would_be_refused(browser, owner, make_package, status, offered):
    package, here = make_package(status), f"/p/{owner.project_id}"
    Package.objects.update(source="docs/tdd/0001-a.md")
    Document.add(owner, path="docs/tdd/0001-a.md", kind="tdd", title="T", record=package.key)
    proposed, _ = (Decision.add(owner, title="T", source="a.md", status=one) for one in ("proposed", "ratified"))
    actions = [f"{verb}_package" for verb in ("commit", "redraft", "release", "abandon", "reopen")]
    actions += ["ratify_decision", "reject_decision", "supersede_decision", "/edit/"]
    pages = ["/", *(f"{here}/{path}/" for path in ("packages/p1", "decisions", "decisions/1", "decisions/2"))]
    admin = [f"/admin/{one._meta.app_label}/{one.KIND}/{one.pk}/change/" for one in (package, proposed)]

    for paths in (pages, admin):
        shown = "".join(browser.get(path).text for path in paths)
        assert [action for action in actions if action in shown] == offered
        assert 'name="title"' not in shown
    assert f'href="{here}/documents/1/"' in browser.get(pages[1]).text
    assert browser.get(f"{here}/decisions/1/edit/").status_code == 409


@pytest.mark.django_db(databases="__all__")
def test_findings_are_paged_with_errors_first(browser, owner):
    found = [{"path": "a.md", "severity": "warning", "message": "Mild"}] * 50
    Mirror.objects.create(project_id=owner.project_id, findings=[*found, found[0] | {"severity": "error"}])

    pages = [browser.get(f"/p/{owner.project_id}/findings/?cursor={cursor}").text for cursor in ("", "2", "9")]

    assert [(page.count("Mild"), "sign error" in page) for page in pages] == [(50, True), (1, False), (1, False)]
    assert ["cursor=2" in pages[0], "Next page" in pages[1]] == [True, False]


@pytest.mark.django_db(databases="__all__")
def test_a_draft_is_discarded_from_its_page(browser, owner):
    for skill in ("prd-author", "tdd-author"):
        save_answer(owner, skill, "Users", "Who?", "Cooks")
    action = f"/p/{owner.project_id}/do/discard_draft/"
    assert action in browser.get(f"/p/{owner.project_id}/drafts/").text

    browser.post(action, {"skill": "prd-author"})

    assert [draft.skill for draft in list_drafts(owner).results] == ["tdd-author"]


def test_a_file_keeps_its_header_lines_and_links_only_to_what_has_a_page():
    text = "---\na: b\n---\n# Title\nStatus: ready\nScope: cart\n\nOne\nline [a](../b.md#c) [d](e.py) [f](https://g.example)"

    html = file_as_html(text, "docs/tdd/a.md", {"docs/b.md": "/b/"}).replace(' rel="noopener noreferrer nofollow"', "")

    assert html == (
        '<div class="prose"><p>Status: ready<br>\nScope: cart</p>\n'
        '<p>One line <a href="/b/">a</a> <a>d</a> <a href="https://g.example">f</a></p>\n</div>'
    )
