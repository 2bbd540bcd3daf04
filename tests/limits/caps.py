"""Processes that may use only so much memory and time."""

import resource
import subprocess
from functools import partial

import pytest

from tests.support.sandbox import COMMAND

needs_caps = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to cap a running process")

SERVER_CAPS = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_CPU: 60}
COMMAND_CAPS = {resource.RLIMIT_AS: 512 << 20, resource.RLIMIT_CPU: 15}


def cap(caps, pid=0):
    for kind, most in caps.items():
        resource.prlimit(pid, kind, (most, most))


def run_capped(box, *arguments, stdin=b""):
    options = {"cwd": box.repo, "env": box.env | {"MALLOC_ARENA_MAX": "1"}, "input": stdin, "capture_output": True}
    return subprocess.run([COMMAND, *arguments], preexec_fn=partial(cap, COMMAND_CAPS), **options)
