"""The processes under the drill, and what is done to them. Each fault is undone when its block ends."""

import contextlib
import os
import subprocess

from tests.support.sandbox import COMMAND, wait_for


class Process:
    def __init__(self, box, command):
        self.box, self.command = box, command
        self.start()

    def start(self):
        with (self.box.root / f"{self.command}.log").open("ab") as log:
            self.process = subprocess.Popen([COMMAND, self.command], env=self.box.env, stdout=log, stderr=log)
        wait_for(lambda: self.command != "serve" or self.box.is_healthy(), 60)

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def killed(service):
    service.stop()
    yield
    service.start()


@contextlib.contextmanager
def full(disk, postgres):
    filler = disk / "filler"
    with filler.open("wb", buffering=0) as file:
        size = 1 << 28
        while size >= 4096:
            try:
                os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, size)
            except OSError:
                size //= 2
    yield
    filler.unlink()
    if postgres:  # with no room for its log it ends, and its supervisor starts it again
        wait_for(lambda: postgres.process.poll() is not None or postgres.accepts(), 60)
        if postgres.process.poll() is not None:
            postgres.start()
