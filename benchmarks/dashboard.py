"""Pages, their weight, and how soon a change is in the DOM, with 3,000 sessions and 10,000 packages."""

import random
import statistics
import subprocess
import sys
import time

import psutil

from benchmarks.measure import median_ms, new_project, print_table, run_module
from sessions_app.sample_transcripts import Claude
from tests.support.chromium import launched

SAMPLES, TABS = 40, 20
IN_PROJECT = (
    *(
        "board/",
        "board/?status=done",
        "board/?q=order&label=order",
        "graph/",
        "packages/P6100/",
        "packages/P9999/edit/",
    ),
    *("decisions/", "decisions/1/", "discoveries/", "sections/"),
)
WHEN_SHOWN = """text => { window.shown = new Promise(done => {
    const watch = new MutationObserver(() => {
        if (document.body.textContent.includes(text)) { done(Date.now()); watch.disconnect(); }
    });
    watch.observe(document.body, {subtree: true, childList: true, characterData: true});
}); }"""
LOADED_BYTES = "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize || 0), 0)"


def lag_at_p95(page, change, make_room):
    lags = []
    for _ in range(SAMPLES):
        mark = f"mark{random.randrange(10**9)}"
        page.evaluate(WHEN_SHOWN, mark)
        time.sleep(random.uniform(0.1, 0.25))
        began = time.time() * 1000
        change(mark)
        lags.append(page.evaluate("window.shown") - began)
        make_room()
    return statistics.quantiles(lags, n=20)[-1]


def in_the_browser(box, paths, watched):
    agent = box.client("agent")

    def resolve_blockers():
        """Now lists only the oldest few."""
        for one in agent.send("GET", "/api/discoveries/?status=open&kind=blocker&limit=1000")[1]["results"]:
            agent.call("resolve_discovery", id=one["id"], resolution="Measured")

    changes = {
        "A log line, on its package": (
            "/p/1/packages/P6100/",
            lambda mark: agent.call("append_log", package_id="P6100", entry=mark),
        ),
        "A new package, on the board": ("/p/1/board/", lambda mark: agent.call("create_package", id=mark, title="T")),
        "A blocker, on Now": ("/", lambda mark: agent.call("record_discovery", kind="blocker", title=mark, body="B")),
        "A transcript line, on its session": (
            f"/sessions/{watched.id}/",
            lambda mark: watched.ask("Bash", description=mark).answer(mark),
        ),
    }
    with launched() as browser:
        context = browser.new_context(base_url=f"http://127.0.0.1:{box.port}")
        page = context.new_page()
        page.goto(box.ok("login"))
        yield "First load, KB", page.evaluate(LOADED_BYTES) / 1000, ""
        lags = {name: [] for name in changes}
        for others in (0, TABS - 1):
            for number in range(others):
                context.new_page().goto(paths[number % len(paths)])
            for name, (path, change) in changes.items():
                page.goto(path)
                page.wait_for_selector("body[data-live=on]")
                lags[name].append(lag_at_p95(page, change, resolve_blockers))
    yield from ((name, *both) for name, both in lags.items())


def main():
    with new_project() as box:
        corpus = box.root / "corpus"
        subprocess.run(
            [sys.executable, "-m", "benchmarks.make_transcripts", corpus, "--megabytes=1250"],
            check=True,
            capture_output=True,
        )
        box.env |= {"CLAUDE_CONFIG_DIR": str(corpus / "claude"), "CODEX_HOME": str(corpus / "codex")}
        for day in range(600):  # the corpus is months old, and Usage shows the last 90 days
            recent = Claude(corpus / "claude", at=time.time() - day * 12_000)
            recent.reply().wait(900).reply().age()
        watched = Claude(corpus / "claude", cwd=box.repo, at=time.time() - 3000)
        for number in range(500):
            watched.run(f"cat {number}")
        run_module(box, "benchmarks.populate", 10_000)
        sessions = box.json("sessions", "index")["sessions"]
        box.serve()
        time.sleep(5)
        at_rest = psutil.Process(box.server.pid).memory_info().rss / 1e6
        paths = ["/", f"/sessions/{watched.id}/", f"/sessions/{watched.id}/report/", "/history/", "/usage/?days=90"]
        paths += [*(f"/p/1/{path}" for path in IN_PROJECT), "/search/?q=order", "/setup/"]
        browser = box.browser(Accept_Encoding="identity")

        def load(path):
            assert browser.send("GET", path)[0] == 200

        rows = [(f"`{path.replace(watched.id, 'ID')}`", median_ms(lambda path=path: load(path))) for path in paths]
        print_table(f"Pages with {sessions:,} sessions and 10,000 packages, ms", ("Page", "Median"), rows)
        rows = list(in_the_browser(box, paths, watched))
        print_table("Until it is in the DOM, ms at p95", ("Change", "1 tab", f"{TABS} tabs"), rows)
        in_use = psutil.Process(box.server.pid).memory_info().rss / 1e6
        print_table("The server's memory, MB", ("Idle after start", "After all of that"), [(at_rest, in_use)])
