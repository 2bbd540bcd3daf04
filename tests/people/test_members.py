import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from packages_app.services.lifecycle import claim_next, release_package
from tests.support.people import PASSWORD, choose, member, owners_browser, sign_in
from throughline_site.core import credentials, people
from throughline_site.core.callers import Role
from throughline_site.core.models import Invitation, JournalEntry, Membership, Token
from throughline_site.core.refusals import Conflict, Forbidden, Invalid, NotFound
from throughline_site.core.services import create_token, list_tokens
from throughline_site.workspace.moving import archive

pytestmark = pytest.mark.django_db(databases="__all__")


def test_an_invitation_works_once_and_opening_it_spends_nothing(owner, client):
    link = people.invite(owner, "Ada", "agent").link

    assert "Join shop" in client.get(urlsplit(link).path).text
    assert [choose(browser, link).status_code for browser in (client, Client())] == [302, 404]
    assert list(Membership.objects.values_list("person", "role")) == [("ada", "agent")]
    assert client.get(f"/p/{owner.project_id}/board/").status_code == 200


@pytest.mark.parametrize("end", ["expires", "withdrawn", "replaced", "inviter removed", "inviter lowered"])
def test_an_invitation_ends(owner, client, end):
    people.add_member(owner, "bo", "maintainer")
    link = people.invite(owner._replace(person="bo"), "ada").link
    {
        "expires": lambda: Invitation.objects.update(expires_at=timezone.now()),
        "withdrawn": lambda: people.withdraw_invitation(owner, people.list_invitations(owner).results[0].id),
        "replaced": lambda: people.invite(owner, "ada"),
        "inviter removed": lambda: people.remove_member(owner, "bo"),
        "inviter lowered": lambda: people.set_member_role(owner, "bo", "human"),
    }[end]()

    assert choose(client, link).status_code == 404
    assert not User.objects.filter(username="ada").exists()


def test_an_invitation_never_sets_the_password_of_a_person_who_exists(owner, stranger, client):
    member(owner, "ada")
    link = people.invite(stranger._replace(role=Role.MAINTAINER), "ada").link

    assert choose(client, link, "another long phrase").status_code == 403
    assert client.post(urlsplit(link).path, {"password": PASSWORD}).status_code == 302
    assert (Membership.objects.count(), sign_in("ada").status_code) == (2, 302)


def test_a_person_who_is_signed_in_joins_with_one_click(owner, stranger):
    browser, link = member(owner, "ada"), people.invite(stranger._replace(role=Role.OWNER), "ada").link

    assert browser.post(urlsplit(link).path, follow=True).status_code == 200
    assert Membership.objects.count() == 2


@pytest.mark.parametrize(
    ("name", "refusal"),
    [("Owner", Invalid), ("a b", Invalid), ("аda", Invalid), ("ada\n", Invalid), ("ADA", Conflict)],  # noqa: RUF001
)
def test_a_name_is_plain_and_nobody_elses(owner, name, refusal):
    people.add_member(owner, "ada")

    with pytest.raises(refusal):
        people.invite(owner, name)


def test_removing_a_member_ends_their_tokens_for_good_and_only_there(owner, stranger):
    places = (owner, stranger._replace(role=Role.OWNER))
    tokens = [(people.add_member(one, "ada"), create_token(one, person="ada").token)[1] for one in places]

    people.remove_member(owner, "ada")
    people.add_member(owner, "ada")

    assert [bool(credentials.caller_with(token, "mcp")) for token in tokens] == [False, True]


def test_a_token_never_has_more_than_its_person(owner):
    people.add_member(owner, "ada")
    token = create_token(owner, "human", person="ada").token

    people.set_member_role(owner, "ada", "agent")
    with pytest.raises(Forbidden):
        create_token(owner, "human", person="ada")
    people.set_member_role(owner, "ada", "maintainer")

    assert credentials.caller_with(token, "mcp").role is Role.AGENT
    with pytest.raises(NotFound, match="not a member"):
        create_token(owner, person="bo")


def test_the_journal_and_a_claim_name_the_tokens_person(owner, make_package):
    make_package("ready")
    ada, bo = (
        credentials.caller_with(
            create_token(owner, name="laptop", person=people.add_member(owner, name).name).token, "mcp"
        )
        for name in ("ada", "bo")
    )

    assert claim_next(ada._replace(session="s1")).package.holder == "ada's session s1"
    assert JournalEntry.objects.last().caller.startswith("ada's laptop (token ")
    with pytest.raises(Forbidden):
        release_package(bo._replace(session="s1"), "p1")


@pytest.mark.parametrize(("expires", "hours"), [("12h", 12), ("30d", 720), (" 2 Weeks", 336), ("1y", 8760)])
def test_a_token_expires(owner, expires, hours):
    token = create_token(owner, expires=expires).token
    assert round((Token.objects.get().expires_at - timezone.now()) / timedelta(hours=1)) == hours
    assert credentials.caller_with(token, "mcp")

    Token.objects.update(expires_at=timezone.now())

    assert (credentials.caller_with(token, "mcp"), list_tokens(owner, live=True).results) == (None, [])


@pytest.mark.parametrize("expires", ["", "0d", "30", "-1d", "3m", "99999999999y"])
def test_an_unclear_lifetime_is_refused(owner, expires):
    with pytest.raises(Invalid, match="30d"):
        create_token(owner, expires=expires)


def test_a_member_makes_and_revokes_their_own_tokens_and_no_others(owner):
    browser, here, machines = member(owner, "ada"), f"/p/{owner.project_id}", create_token(owner, name="Quince")

    token = re.search(r"tl_\w+", browser.post(f"{here}/do/create_own_token/", {"name": "laptop"}).text)[0]

    page = browser.get(f"{here}/people/").text
    assert (credentials.caller_with(token, "mcp").person, token in page, "Quince" in page) == ("ada", False, False)
    ids = (machines.id, Token.objects.get(person="ada").pk)
    assert [browser.post(f"{here}/do/revoke_own_token/", {"id": id}).status_code for id in ids] == [404, 302]
    assert credentials.caller_with(token, "mcp") is None


def test_a_single_person_sees_no_word_of_members(owner, client, monkeypatch):
    monkeypatch.setattr("throughline_site.core.team.services", lambda: None)
    browser = owners_browser()

    def mentions():
        return "password" in client.get("/").text, "People" in browser.get(f"/p/{owner.project_id}/board/").text

    assert mentions() == (False, False)
    people.add_member(owner, "ada")
    assert mentions() == (True, True)


def test_an_export_holds_no_member(owner):
    people.add_member(owner, "quince")
    people.invite(owner, "medlar")

    assert not re.search(b"quince|medlar", b"".join(archive.lines(owner.project_id)))
