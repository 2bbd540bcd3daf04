"""A real run, with the real Claude Code against a scripted model, driven from the Builds page in Chromium."""

import re

from playwright.sync_api import expect

from gates_app.briefing import AUTHOR
from tests.dashboard.test_every_page import faults_of
from tests.support.designs import install_clients, name_the_user
from tests.support.sandbox import CRITERIA
from tests.support.scripted_model import ScriptedModel, Turn, shell


def test_a_run_is_approved_started_watched_and_cancelled(wired, tab):
    turns = [Turn("Reading the greeter.", [shell("ls")], delay=2), Turn(delay=120)]
    with ScriptedModel({AUTHOR: turns}) as model:
        install_clients(wired, model)
        name_the_user(wired)
        wired.commit({"throughline.toml": '[checks]\ntest = "true"\n[agents]\nauthor = "claude:opus"\n'})
        wired.serve()
        human = wired.client("human")
        human.call("create_package", id="p1", title="Greet", acceptance_criteria=CRITERIA)
        human.call("commit_package", id="p1")
        page = tab(wired.ok("login"), base_url=f"http://127.0.0.1:{wired.port}")
        page.goto("/p/1/new-build/")
        try:
            page.get_by_role("button", name="Approve these").click()
            expect(page.locator("#commands h2")).to_contain_text("Approved")
            page.get_by_role("button", name="Start", exact=True).click()

            expect(page.locator(".build pre")).to_contain_text("Reading the greeter.")
            expect(page.get_by_role("link", name="Agent's session")).to_have_attribute("href", re.compile(r"[\w-]{36}"))
            assert faults_of(page) == []
            page.get_by_role("button", name="Cancel run").click()
            page.get_by_role("button", name="End the run").click()

            expect(page.locator("#halt h2")).to_have_text("Halted: cancelled")
        finally:
            wired.run("run", "cancel")
