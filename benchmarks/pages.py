"""Every page of the dashboard and of the admin, and how soon a change is in a browser's DOM."""

import random
import re
import statistics
import time

import psutil

from benchmarks.doors import post_form
from benchmarks.figures import Figure, under
from benchmarks.measure import median_ms, milliseconds, p95
from tests.support.chromium import launched

SAMPLES, IN_A_ROW, TABS = 40, 8, 20
OF_THE_MACHINE = ("", "history/", "usage/?days=90", "search/?q=order", "setup/", "workers/", "devices/")
OF_A_SESSION = ("", "report/")
OF_A_PROJECT = (
    *("board/", "board/?status=done", "board/?q=order&label=order", "graph/", "digest/", "new-package/"),
    *("packages/{id}/", "packages/{draft}/edit/", "decisions/", "decisions/1/", "new-decision/"),
    *("discoveries/", "discoveries/1/", "sections/", "people/", "requirements/", "requirements/FR-1/"),
    *("documents/", "documents/1/", "findings/", "drafts/", "builds/"),
)
WHEN_SHOWN = """text => { window.shown = new Promise((done, fail) => {
    setTimeout(() => fail(new Error("It never showed.")), 30000);
    const watch = new MutationObserver(() => {
        if (document.body.textContent.includes(text)) { done(Date.now()); watch.disconnect(); }
    });
    watch.observe(document.body, {subtree: true, childList: true, characterData: true});
}); }"""
LOADED_BYTES = "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize || 0), 0)"


def measure(world):
    box, session = world.served(), world.watched.id
    ids = {"id": f"P{world.packages * 6 // 10}", "draft": f"P{world.packages - 1}"}
    paths = [f"/{path}" for path in OF_THE_MACHINE] + [f"/sessions/{session}/{path}" for path in OF_A_SESSION]
    paths += [f"/p/1/{path.format(**ids)}" for path in OF_A_PROJECT]
    browser = box.browser(Accept_Encoding="identity")

    def load(path):
        status, html = browser.send("GET", path)
        assert status == 200, (path, status)
        return html

    for path in paths:
        name = path.replace(session, "ID").replace(ids["id"], "ID").replace(ids["draft"], "ID")
        yield Figure("Show a page", "Page", median_ms(load, path), target=under(50), member=name)
    yield Figure("Plan a build, which asks git", "Page", median_ms(load, "/p/1/new-build/", runs=5))
    yield from in_the_admin(browser, load)
    yield from in_the_browser(world, paths, ids["id"])
    yield Figure("The server's memory after those, MB", "", psutil.Process(box.server.pid).memory_info().rss / 1e6)


def in_the_admin(browser, load):
    for path in sorted(set(re.findall(r'href="(/admin/\w+/\w+/)"', load("/admin/")))):
        yield Figure("Show a page", "Admin", median_ms(load, path, runs=5), member=path)
        if record := re.search(rf'href="({path}[^/"]+/change/)"', load(path)):
            yield Figure("Show a page", "Admin", median_ms(load, record[1], runs=5), member=f"{path}ID/change/")
    packages = "/admin/packages_app/package/"
    draft = re.search(rf'href="{packages}(\d+)/change/', load(f"{packages}?status__exact=draft&q=P9"))[1]

    def act(action):
        took = milliseconds(post_form, browser, packages, {"action": action, "_selected_action": draft})
        assert f'value="{action}"' not in load(f"{packages}{draft}/change/")  # its button has gone
        return took

    times = [act(action) for action in ("commit_package", "redraft_package") * 5]
    yield Figure("Write a package", "Admin", statistics.median(times))


def in_the_browser(world, paths, id):
    box, agent = world.box, world.box.client("agent")
    writes = {
        "a log line": (f"/p/1/packages/{id}/", lambda mark: agent.call("append_log", package_id=id, entry=mark)),
        "a package": ("/p/1/board/", lambda mark: agent.call("create_package", id=mark, title="T")),
        "a blocker": ("/", lambda mark: agent.call("record_discovery", kind="blocker", title=mark, body="B")),
    }

    def make_room():
        """Now lists only the oldest few blockers."""
        while blockers := agent.send("GET", "/api/discoveries/?status=open&kind=blocker")[1]["results"]:
            for one in blockers:
                agent.call("resolve_discovery", id=one["id"], resolution="Measured")
            time.sleep(0 if len(blockers) > IN_A_ROW else 1)

    def lag(path, change):
        page.goto(path)
        page.wait_for_selector("body[data-live=on]")
        lags = []
        while len(lags) < SAMPLES:
            make_room()
            lags += [one_lag(page, change) for _ in range(IN_A_ROW)]
        return p95(lags)

    with launched() as browser:
        context = browser.new_context(base_url=f"http://127.0.0.1:{box.port}")
        page = context.new_page()
        page.goto(box.ok("login"))
        yield Figure("A first visit, KB", "Page", page.evaluate(LOADED_BYTES) / 1000, target=under(150))
        for door, others in (("1 tab", []), (f"{TABS} tabs", random.sample(paths, TABS - 1))):
            for path in others:
                context.new_page().goto(path)
            for name, change in writes.items():
                yield Figure("An MCP write is in the DOM, p95", door, lag(*change), target=under(100), member=name)
            took = lag(f"/sessions/{world.watched.id}/", world.append_a_call)
            yield Figure("A transcript line is in the DOM, p95", door, took, target=under(200))


def one_lag(page, change):
    mark = f"mark{random.randrange(10**9)}"
    page.evaluate(WHEN_SHOWN, mark)
    time.sleep(random.uniform(0.2, 0.4))
    began = time.time() * 1000
    change(mark)
    return page.evaluate("window.shown") - began
