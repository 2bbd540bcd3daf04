"""Two web processes and two workers, each with a home of its own, seen from a real browser."""

from playwright.sync_api import expect

from sessions_app.sample_transcripts import Claude
from tests.support.chromium import launched
from tests.support.sandbox import COMMAND, wait_for
from tests.team.test_machines import machine, state_of, team  # noqa: F401


def test_a_write_and_a_transcript_line_show_on_every_web_process(machine):  # noqa: F811
    webs = [machine("web1"), machine("web2")]
    first, second = (machine(name, worker=[COMMAND, "worker"]) for name in ("first", "second"))
    for web in webs:
        web.serve()
    one = Claude(first.home / ".claude", cwd=first.repo).prompt().title("Peel the quinces")
    other = Claude(second.home / ".claude", cwd=second.repo).prompt().title("Boil the sugar")
    human = webs[0].client("human")

    def listed():
        return {row["id"]: row for row in human.send("GET", "/api/sessions/")[1]["results"]}

    with launched() as browser:
        page = browser.new_page()
        page.goto(webs[1].ok("login"))
        expect(page.locator("body")).to_have_attribute("data-live", "on", timeout=20_000)
        human.call("propose_decision", title="Use copper pans", context="C", decision="D")
        expect(page.locator("main")).to_contain_text("Use copper pans", timeout=20_000)

        wait_for(lambda: listed().keys() == {one.id, other.id})
        page.goto(f"http://127.0.0.1:{webs[1].port}/sessions/{one.id}/")
        expect(page.locator("body")).to_have_attribute("data-live", "on", timeout=20_000)
        one.ask("Bash", command="true", description="Weigh the fruit")
        expect(page.locator("#work")).to_contain_text("Weigh the fruit", timeout=20_000)
        expect(page.locator("main")).to_contain_text(f"on {listed()[one.id]['machine']}")

    wait_for(lambda: listed()[one.id]["live"])
    assert wait_for(lambda: human.send("GET", f"/api/sessions/{one.id}/")[1]["git"])["branch"] == "main"
    wait_for(lambda: all("Use copper pans" in state_of(box) for box in (*webs, first, second)))
    assert [box.json("sessions", "index")["sessions"] for box in (webs[0], first)] == [0, 1]
    other.path.unlink()
    wait_for(lambda: listed().keys() == {one.id})
