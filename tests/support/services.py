"""A PostgreSQL and a Redis of the tests' own, on loopback."""

import atexit
import contextlib
import itertools
import os
import secrets
import shutil
import subprocess
import tempfile
from functools import cache, cached_property
from pathlib import Path

import psycopg
import redis

from tests.support import programs
from tests.support.sandbox import free_port, migrated_home, wait_for


class Postgres:
    def __init__(self, *, durable=False, within=None):
        self.programs, self.port, self.password = programs.postgres(), free_port(), secrets.token_hex(8)
        self.folder = Path(tempfile.mkdtemp(prefix="throughline-postgres-", dir=within))
        self.settings = [] if durable else ["-c", "fsync=off"]
        self.numbers = itertools.count(1)
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (self.folder / "password").write_text(self.password)
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["-U", "team", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "--no-sync"]
        self.run("initdb", *options, "data").wait()
        self.start()

    def run(self, name, *arguments):
        with (self.folder / "log").open("ab") as log:
            options = {"cwd": self.folder, "user": self.user, "env": {}, "stdout": log, "stderr": log}
            return subprocess.Popen([self.programs / name, *arguments], **options)

    def start(self):
        self.process = self.run("postgres", "-D", "data", "-h127.0.0.1", f"-p{self.port}", "-k", "", *self.settings)
        wait_for(self.answers)

    def answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self.accepts()

    def accepts(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def stop(self):
        """As after a crash: no checkpoint, so the next start has to recover."""
        self.process.send_signal(3)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, name):
        return f"postgresql://team:{self.password}@127.0.0.1:{self.port}/{name}"

    def new_database(self, template="template1"):
        name = f"team{next(self.numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


class Redis:
    def __init__(self):
        self.program, self.port = programs.redis(), free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self.answers)

    def answers(self):
        with contextlib.suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
            return client.ping()

    def stop(self):
        self.process.kill()
        self.process.wait()


class Team:
    def __init__(self, **options):
        self.postgres, self.redis = Postgres(**options), Redis()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.redis.stop()
        self.postgres.close()

    def new_environment(self, *, migrated=False):
        url = self.postgres.new_database(self._template) if migrated else self.postgres.new_database()
        return {"THROUGHLINE_DATABASE_URL": url, "THROUGHLINE_REDIS_URL": self.redis.url}

    @cached_property
    def _template(self):
        migrated_home(**(addresses := self.new_environment()))
        return addresses["THROUGHLINE_DATABASE_URL"].rpartition("/")[2]


@cache
def shared_team():
    """One for all the tests of this process that leave it running."""
    team = Team()
    atexit.register(team.__exit__)
    return team
