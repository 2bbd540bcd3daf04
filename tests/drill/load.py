"""What goes on while things break. Each keeps what it was told had succeeded."""

import contextlib
import http.client
import itertools
import json
import random
import threading

from tests.support.sandbox import CRITERIA, Http, Refused

FAILURES = (OSError, http.client.HTTPException, Refused, KeyError, TypeError, ValueError)


class Writer(threading.Thread):
    def __init__(self, number, port, token, stopping):
        super().__init__(daemon=True)
        self.number, self.port, self.token, self.stopping = number, port, token, stopping
        self.created, self.claimed, self.logged, self.done = [], [], [], []
        self.start()

    def run(self):
        for turn in itertools.count():
            if self.stopping.wait(random.uniform(0.1, 1)):
                return
            with contextlib.suppress(*FAILURES):
                self.work(f"w{self.number}-{turn}")

    def work(self, id):
        human = Http(self.port, self.token)
        agent = Http(self.port, self.token, X_Throughline_Actor="agent", X_Throughline_Session=id)
        self.created.append(human.call("create_package", id=id, title="Drilled", acceptance_criteria=CRITERIA)["id"])
        human.call("commit_package", id=id)
        if package := agent.call("claim_next")["package"]:
            self.claimed.append(package["id"])
            self.logged.append(agent.call("append_log", package_id=package["id"], entry=f"By {id}")["entry"])
            self.done.append(agent.call("set_package_status", id=package["id"], new_status="done")["id"])


class Builder(threading.Thread):
    """One build after another, by the real clients. It recovers a halt, as a person would."""

    def __init__(self, shop, stopping):
        super().__init__(daemon=True)
        self.shop, self.stopping, self.halts = shop, stopping, []
        self.start()

    def run(self):
        for number in itertools.count():
            with contextlib.suppress(AssertionError):  # the command met a fault
                self.shop.add(f"p{number}")
                self.shop.ok("build", f"p{number}", "--yes")
            self.see_through()
            if self.stopping.is_set():
                return

    def see_through(self):
        while not threading.Event().wait(2):
            with contextlib.suppress(ValueError):
                run = json.loads(self.shop.run("status", "--json").stdout)["run"]
                if run is None or run["state"] == "done":
                    return
                if run["state"] == "halted":
                    self.halts.append(run["halt_cause"])
                    self.shop.run("build", "--recover", "--yes")
