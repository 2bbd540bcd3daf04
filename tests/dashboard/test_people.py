from playwright.sync_api import expect

from tests.dashboard.conftest import SIZES
from tests.dashboard.keys import press
from tests.support.people import PASSWORD
from tests.support.sandbox import Http


def test_a_person_is_invited_signs_in_makes_a_token_and_is_removed(site, tab):
    desk = site.open("/p/1/people/")
    desk.get_by_label("The name they will sign in with").fill("ada")
    press(desk, "Make an invitation")
    ada = tab(desk.get_by_label("The new link").input_value(), SIZES["phone"])
    for field in ada.locator("[type=password]").all():
        field.fill(PASSWORD)
    press(ada, "Join")
    expect(desk.locator("#member-ada")).to_be_visible()

    press(ada, "More")
    press(ada, "Sign out ada")
    ada.goto(desk.url)
    ada.get_by_label("Name").fill("ada")
    ada.get_by_label("Password").fill(PASSWORD)
    press(ada, "Sign in")
    expect(ada.locator("body")).to_have_attribute("data-live", "on")
    press(ada, "Make a token")
    laptop = Http(site.port, ada.get_by_label("The new token").input_value())
    expect(ada.locator("#tokens")).to_contain_text("ada's agent")
    assert laptop.send("GET", "/api/packages/")[0] == 200

    press(desk, "Remove…")
    press(desk, "Remove")

    expect(ada.locator("main")).to_contain_text("There is no such project.")
    assert laptop.send("GET", "/api/packages/")[0] == 401
