"""Breaks one thing after another under load, then compares what was acknowledged with what is stored."""

import contextlib
import json
import random
import statistics
import sys
import threading
import time
from collections import Counter
from functools import partial

from tests.drill.faults import Process, full, killed
from tests.drill.load import FAILURES, Builder, Writer
from tests.support.builds import Crew, Shop
from tests.support.sandbox import Http, Sandbox, text_of, wait_for
from tests.support.services import Team
from tests.support.tabs import Tab

WRITERS, PATIENCE_SECONDS = 32, 60


def run(disk, is_team, count, seed):
    with Crew() as crew, Team(durable=True, within=disk) if is_team else contextlib.nullcontext() as team:
        return Drill(disk, crew, team).run(count, random.Random(seed))


class Drill:
    def __init__(self, disk, crew, team):
        def home(kind, name):
            (disk / name).mkdir()
            return kind(disk / name, addresses)

        addresses = team.new_environment() if team else {}
        self.shop = home(Shop, "machine").open(crew)
        self.bus = self.shop.new_repository(self.shop.root / "bus")
        self.shop.ok("init", cwd=self.bus)
        self.token = self.shop.ok("token", "--role", "human", cwd=self.bus)
        self.webs = [home(Sandbox, "web1"), home(Sandbox, "web2")] if team else [self.shop]
        services = {f"kill -9 of server {number}": Process(web, "serve") for number, web in enumerate(self.webs, 1)}
        if team:
            services["kill -9 of the worker"] = Process(self.shop, "worker")
            services |= {"a crash of PostgreSQL": team.postgres, "kill -9 of Redis": team.redis}
        self.faults = {name: partial(killed, service) for name, service in services.items()}
        self.faults["a full disk"] = partial(full, disk, team and team.postgres)
        self.call("create_package", id="watched", title="Watched")
        self.tab = Tab(self.webs[-1].port, self.webs[-1].browser().headers["Cookie"], "/p/2/packages/watched/")

    def call(self, tool, **arguments):
        return Http(self.webs[0].port, self.token).call(tool, **arguments)

    def write(self, mark):
        with contextlib.suppress(*FAILURES):
            return self.call("update_package", id="watched", goal=mark)

    def seconds_to_catch_up(self, mark):
        """Nothing is written but the mark, and nothing is asked to render."""
        began, file = time.monotonic(), self.bus / ".docs/packages/watched.md"
        wait_for(lambda: mark in text_of(file) and self.tab.shows(mark), PATIENCE_SECONDS)
        return time.monotonic() - began

    def run(self, count, chance):
        stopping = threading.Event()
        writers = [Writer(n, self.webs[n % len(self.webs)].port, self.token, stopping) for n in range(WRITERS)]
        builder, lags, without_redis = Builder(self.shop, stopping), [], []
        names = (list(self.faults) * count)[:count]
        chance.shuffle(names)
        for number, name in enumerate(names, 1):
            with self.faults[name]():
                time.sleep(chance.uniform(0, 1))
                began, is_written = time.monotonic(), self.write(mark := f"Mark {number}.")
                if "Redis" in name:
                    without_redis.append(time.monotonic() - began if is_written else None)
            is_written or wait_for(partial(self.write, mark), PATIENCE_SECONDS)
            lags.append(self.seconds_to_catch_up(mark))
            print(f"{number}: {name}; caught up in {lags[-1]:.1f} s", file=sys.stderr)
        stopping.set()
        for thread in (*writers, builder):
            thread.join(PATIENCE_SECONDS * 3)
        unanswered = {"calls that failed for want of Redis": without_redis.count(None)}
        return {
            "faults": Counter(names),
            "acknowledged writes": sum(len(w.created + w.claimed + w.logged + w.done) for w in writers),
            "builds": len(self.shop.pull_requests()),
            "halts, recovered": Counter(builder.halts),
            "seconds to catch up": {"median": round(statistics.median(lags), 1), "most": round(max(lags), 1)},
            "slowest call without Redis, ms": round(max(filter(None, without_redis), default=0) * 1000),
            "broken": self.audit_bus(writers) | self.audit_builds(builder) | unanswered,
        }

    def stored(self, folder):
        rows = [json.loads(line) for line in self.shop.ok("export", cwd=folder).splitlines()]
        return lambda type: [row["fields"] for row in rows if row.get("type") == type]

    def audit_bus(self, writers):
        def told(what):
            return [one for writer in writers for one in getattr(writer, what)]

        stored = self.stored(self.bus)
        status = {one["key"]: one["status"] for one in stored("package")}
        entries = Counter(one["entry"] for one in stored("log"))
        lost = [id for id in told("created") if id not in status]
        lost += [id for id in told("claimed") if status.get(id) not in ("in-progress", "done")]
        lost += [id for id in told("done") if status.get(id) != "done"]
        lost += [entry for entry in told("logged") if entries[entry] != 1]

        def unrendered():
            return [id for id in status if status[id] not in text_of(self.bus / f".docs/packages/{id}.md")]

        with contextlib.suppress(AssertionError):
            wait_for(lambda: not unrendered())
        return {
            "acknowledged writes lost": lost,
            "packages claimed twice": twice(told("claimed")) + twice(one["package"] for one in stored("claim")),
            "files out of date": unrendered(),
        }

    def audit_builds(self, builder):
        stored = self.stored(self.shop.repo)
        passed = [(one["build"], one["gate"], one["commit"]) for one in stored("verdict") if one["verdict"] == "pass"]
        return {
            "packages built twice": twice(one["package"] for one in stored("build")),
            "cleared gates repeated": twice(passed),
            "pull requests opened twice": twice(one["head"] for one in self.shop.pull_requests()),
            "a build that never ended": builder.is_alive(),
        }


def twice(things):
    return [one for one, times in Counter(things).items() if times > 1]
