"""`throughline service`."""

import shlex
import shutil
import subprocess
import sys

import click

from throughline_site.core import team
from throughline_site.core.files import write_atomically
from throughline_site.core.refusals import Invalid, WrongState
from throughline_site.doors.cli.output import report, with_json_option
from throughline_site.doors.server.database import open_database

_which = click.option("--worker", is_flag=True, help="A team's worker, in place of the server.")


@with_json_option
@click.command()
@_which
def install(worker: bool, as_json: bool) -> None:
    """Start the server at login, with the settings of this shell, by systemd or launchd."""
    from throughline_site.doors.server.service import service_for

    if worker and not team.services():
        raise Invalid(f"A worker is for a team; set {team.DATABASE_URL} and {team.REDIS_URL}, or leave --worker out.")
    service = service_for(sys.platform, "worker" if worker else "serve")
    open_database()
    if service.path.exists():
        _failure_of(service.stop)
    service.path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(service.path, service.content, private=True)
    if failure := _failure_of(service.start):
        raise WrongState(f"{service.path} is written, but {failure}; mend that, and run this again.")
    report({"file": str(service.path)}, f"Started, and set to start at login: {service.path}", as_json=as_json)


@with_json_option
@click.command()
@_which
def uninstall(worker: bool, as_json: bool) -> None:
    """Stop the service, and remove its file."""
    from throughline_site.doors.server.service import service_for

    service = service_for(sys.platform, "worker" if worker else "serve")
    if was_there := service.path.exists():
        _failure_of(service.stop)  # it may not be running
        service.path.unlink()
    text = f"Removed {service.path}." if was_there else "No service is installed."
    report({"removed": was_there}, text, as_json=as_json)


def _failure_of(commands: list[list[str]]) -> str:
    for command in commands:
        if not shutil.which(command[0]):
            return f"{command[0]} is not installed"
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            return f"`{shlex.join(command)}` failed ({' '.join(done.stderr.split())})"
    return ""
