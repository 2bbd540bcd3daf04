from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from tests.support.people import PASSWORD, choose, member, owners_browser, sign_in
from throughline_site.core import people
from throughline_site.core.models import PasswordTry
from throughline_site.core.passwords import TRIES_FROM_ONE_PLACE, TRIES_IN_ALL, WINDOW

pytestmark = pytest.mark.django_db(databases="__all__")
NEW = "quite another phrase"


@pytest.fixture
def ada(owner):
    return member(owner, "ada")


@pytest.mark.parametrize("weak", ["short one", "1qaz2wsx3edc", "739104628451", "ada-lovelace1", "x" * 1001])
def test_a_weak_password_is_refused_and_the_link_still_works(owner, client, weak):
    link = people.invite(owner, "ada-lovelace").link

    assert [choose(client, link, password).status_code for password in (weak, PASSWORD)] == [400, 302]


@pytest.mark.parametrize(("wanted", "reached"), [("/usage/", "/usage/"), ("//other.example/", "/"), ("logout", "/")])
def test_signing_in_leads_only_to_our_own_pages(ada, wanted, reached):
    assert sign_in(" Ada ", next=wanted).url == reached


@pytest.mark.parametrize("name", ["ada", "nobody", "a\0", "owner"])
def test_guesses_are_throttled_alike_whether_the_name_exists_or_not(ada, name):
    answers = [sign_in(name, "wrong\0").status_code for _ in range(TRIES_FROM_ONE_PLACE + 1)]

    assert answers == [403] * TRIES_FROM_ONE_PLACE + [429]


def test_refused_tries_do_not_lengthen_the_wait_and_others_are_not_held_up(ada):
    for _ in range(TRIES_FROM_ONE_PLACE):
        sign_in("ada", "wrong")
    PasswordTry.objects.update(at=F("at") - WINDOW / 2)

    assert {sign_in("ada").status_code for _ in range(TRIES_IN_ALL)} == {429}
    assert sign_in("ada", address="192.0.2.2").status_code == 302
    PasswordTry.objects.update(at=F("at") - WINDOW / 2)
    assert sign_in("ada").status_code == 302


def test_guesses_from_many_places_are_throttled_but_never_shut_out_a_known_browser(owner, ada):
    bo = member(owner, "bo")
    ada.post("/logout/")
    for number in range(TRIES_IN_ALL):
        sign_in("ada", "wrong", address=f"192.0.2.{number}")

    assert [sign_in("ada", browser=one, address="192.0.2.99").status_code for one in (None, bo, ada)] == [429, 429, 302]


def test_a_new_password_makes_earlier_browsers_unknown(owner, ada, client):
    choose(client, people.reset_password(owner, "ada").link, NEW)
    for _ in range(TRIES_FROM_ONE_PLACE):
        sign_in("ada", "wrong")

    assert [sign_in("ada", NEW, browser).status_code for browser in (ada, client)] == [429, 302]


def test_one_place_cannot_try_many_names(ada):
    for number in range(TRIES_IN_ALL):
        sign_in(f"name{number}", "wrong", address=f"192.0.2.{number}, 2001:db8::{number}")

    assert sign_in("ada", address="2001:db8::ffff").status_code == 429


def test_changing_a_password_needs_the_old_one_and_signs_out_other_browsers(ada):
    sign_in("ada", browser=(other := Client()))
    form = {"password": PASSWORD, "new": NEW, "again": NEW}

    answers = [ada.post("/password/", form | change) for change in ({"password": "wrong"}, {"again": "typo"}, {})]

    assert [answer.status_code for answer in answers] == [403, 400, 302]
    assert [browser.get("/").status_code for browser in (ada, other)] == [200, 403]
    assert [sign_in("ada", password).status_code for password in (PASSWORD, NEW)] == [403, 302]


def test_a_reset_link_works_once_and_signs_out_every_browser(owner, ada, client):
    link = people.reset_password(owner, "ada").link

    assert [choose(client, link, NEW).status_code for _ in range(2)] == [302, 404]
    assert (ada.get("/").status_code, sign_in("ada", NEW).status_code) == (403, 302)


def test_no_password_makes_the_owner(ada):
    browser = owners_browser()
    admin = User.objects.get(username="owner")
    admin.set_password(PASSWORD)
    admin.save()

    assert sign_in("owner").status_code == 403
    sign_in("ada", browser=browser)
    assert browser.get("/admin/", follow=True).status_code == 403


def test_nothing_takes_a_password_or_a_members_cookie_in_the_clear(owner, ada, settings):
    settings.SECURE_SSL_REDIRECT = False
    ada.handler.load_middleware()
    far = {"REMOTE_ADDR": "192.0.2.7", "HTTP_X_FORWARDED_PROTO": "https"}
    form = {"name": "ada", "password": PASSWORD, "new": NEW, "again": NEW}

    for path in ("/sign-in/", "/password/", urlsplit(people.invite(owner, "bo").link).path):
        for answer in (ada.get(path, **far), ada.post(path, form, **far), ada.get("/", **far)):
            assert (answer.status_code, 'type="password"' in answer.text) == (403, False)
