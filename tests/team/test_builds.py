"""One real build in a team of three homes, through outages of both services."""

import contextlib
import subprocess
import sys
from pathlib import Path

import psutil

from gates_app.briefing import AUTHOR
from tests.support.answers import authored
from tests.support.builds import Crew, Shop, verdicts, writes
from tests.support.programs import bubblewrap
from tests.support.sandbox import COMMAND, Http, Sandbox, wait_for
from tests.support.scripted_model import Turn, shell
from tests.support.services import Team

MANAGE = Path(__file__).parents[2] / "manage.py"


def start_worker(stack, box):
    log = stack.enter_context((box.root / "worker.log").open("wb"))
    worker = stack.enter_context(subprocess.Popen([COMMAND, "worker"], env=box.env, stdout=log, stderr=log))
    stack.callback(worker.kill)
    return (box.data / "machine-id").read_text()


def test_a_web_process_with_no_clone_has_a_build_run_by_the_worker_that_is_free(tmp_path):
    bubblewrap()
    with contextlib.ExitStack() as stack:
        team, crew = stack.enter_context(Team()), stack.enter_context(Crew())
        addresses = team.new_environment()
        for name in ("web", "busy", "free"):
            (tmp_path / name).mkdir()
        web, busy = (stack.enter_context(Sandbox(tmp_path / name, addresses)) for name in ("web", "busy"))
        busy.ok("init", "--project", "shop")  # first, so that it would be chosen
        free = stack.enter_context(Shop(tmp_path / "free", addresses).open(crew, naming=("--project", "shop")))
        free.add("a")
        free.ok("run", "approve", "--yes")
        busy.git("remote", "add", "origin", str(free.origin))
        busy.git("fetch", "-q")
        free.env["PGPASSWORD"] = team.postgres.password
        busy_id, free_id = start_worker(stack, busy), start_worker(stack, free)
        web.serve()
        human = Http(web.port, free.ok("token", "--role", "human"))
        web.new_repository(other := web.root / "other")
        web.ok("init", "--project", "other", cwd=other)
        occupy = f"""from gates_app.models import Project, Run
Run.objects.create(project=Project.objects.get(name="other"), key="1", machine="{busy_id}")"""
        subprocess.run([sys.executable, MANAGE, "shell", "-c", occupy], env=web.env, check=True)
        wait_for(lambda: len(free.query("SELECT 1 FROM core_machine")) == 3, 60)

        environments, runners = [], []

        def stop_the_database():
            runner = psutil.Process(*free.query("SELECT pid FROM gates_app_run WHERE state = 'running'")[0])
            runners.append(runner)
            for process in (runner, *runner.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    environments.append(process.environ())
            team.postgres.stop()
            looks = f"test -e {free.data}/team.json || echo '# Hidden.' >> a.py"
            return [Turn(calls=[shell(f"{writes('a')}; {looks}")]), authored("claude")]

        crew.scripts = {(AUTHOR, "a"): [stop_the_database]}
        team.redis.stop()

        status, run = human.send("POST", "/api/runs/", {})

        assert (status, run.get("state")) == (201, "queued"), run
        wait_for(lambda: team.postgres.process.poll() is not None and not runners[0].children(), 60)
        team.postgres.start()  # only now that the author has finished, and its work is in no checkpoint
        wait_for(lambda: (human.send("GET", "/api/build-status/")[1].get("run") or {}).get("ended_at"), 180)
        run = human.send("GET", "/api/build-status/")[1]["run"]
        (built,) = run["packages"]
        assert (run["state"], verdicts(built), crew.started[AUTHOR, "a"]) == ("done", ["pass"] * 4, 1), run["halt"]
        assert free.query("SELECT machine FROM gates_app_run WHERE state = 'done'") == [(free_id,)]
        assert [(box.data / "builds").exists() for box in (web, busy, free)] == [False, False, True]
        assert free.git("show", f"{built['branch']}:a.py").endswith("# Hidden.")
        holding = [[name for name in one if team.postgres.password in one[name]] for one in environments]
        assert (holding[0], any(holding[1:]), len(holding) > 1) == (["PGPASSWORD"], False, True)
        (project,) = free.query("SELECT id FROM core_project WHERE name = 'shop'")[0]
        assert "] publish at " in web.browser().send("GET", f"/p/{project}/builds/")[1]

        free.git("update-ref", "refs/heads/main", built["commit"], cwd=free.origin)
        free.query("DELETE FROM core_period")  # instead of waiting for the next fetch
        wait_for(lambda: human.send("GET", "/api/packages/a/")[1]["verified"], 60)
        free.query("UPDATE gates_app_run SET state = 'done'")
