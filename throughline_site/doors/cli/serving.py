"""Commands that start, stop and open the server."""

import io
import os
import re
import sys
from pathlib import Path

import click
from django.conf import settings
from django.http.request import split_domain_port, validate_host

from throughline_site.core import config, credentials, projects, team
from throughline_site.core.callers import Role
from throughline_site.core.models import Checkout, Machine
from throughline_site.core.refusals import Invalid, WrongState
from throughline_site.core.running import RunningServer, announced_server
from throughline_site.doors.cli.output import report, with_json_option
from throughline_site.doors.server.database import open_database

TRUST, LAN = "--trust-actor-header", "--lan"
NEXT_WITH_A_PROJECT = (
    'Next: start Claude Code or Codex in your repository, or draft work with `throughline add "title"`.'
)
NEXT_WITHOUT_ONE = "Next: run `throughline init` in a repository, from another terminal."


@with_json_option
@click.command()
@click.option(TRUST, is_flag=True, help="Let programs on this machine use this project's basic tools with no token.")
@click.option(LAN, is_flag=True, help="Also listen on the local network, and print a code that pairs a phone.")
@click.option("--supervised", is_flag=True, help="For a service or a container: print no login link into its log.")
@click.option("--background", is_flag=True, hidden=True)
@click.option("--on-demand", is_flag=True, hidden=True)
def serve(
    trust_actor_header: bool, lan: bool, supervised: bool, background: bool, on_demand: bool, as_json: bool
) -> None:
    """Run the server: MCP, REST, the dashboard and the worker, in one process."""
    from throughline_site.doors.server import control, network

    if trust_actor_header:
        projects.local_state_of(Path.cwd())  # refuses before a running server is disturbed
    if lan:
        settings.LAN_URL = network.lan_url(config.port())
        settings.ALLOWED_HOSTS += network.own_names()
    me = RunningServer(
        os.getpid(),
        "0.0.0.0" if lan else config.host(),
        config.port(),
        config.VERSION,
        on_demand,
        [TRUST] * trust_actor_header + [LAN] * lan,
        str(Path.cwd()),
        config.pinned_environment(),
    )
    with control.exclusive_start():
        other = control.current_server()
        if background and other and not control.gives_way(other, me):
            return  # someone else has just started one, which is all that was wanted
        home = control.become_server(me)
        me.announce()
        open_database()
    with home:
        keyless = projects.checkout_holding(Path.cwd()).project_id if trust_actor_header else None
        from throughline_site.doors.server import process

        process.run(me, keyless, on_ready=lambda: _greet(me, to_a_log=background or supervised, as_json=as_json))


def _greet(me: RunningServer, *, to_a_log: bool, as_json: bool) -> None:
    lines = [f"Throughline {config.VERSION} is serving at {me.url} (home: {config.home()})"]
    link = None if to_a_log else me.url + credentials.issue_login_path()
    if link:
        lines.append(f"Log in (works once, for {credentials.LINK_MINUTES[Role.OWNER]} minutes): {link}")
        lines.append(NEXT_WITH_A_PROJECT if Checkout.in_use().exists() else NEXT_WITHOUT_ONE)
    pairing = settings.LAN_URL + credentials.issue_login_path(Role.HUMAN) if link and settings.LAN_URL else None
    lines += [_pairing_text(pairing)] if pairing else []
    report({"url": me.url, "login": link, "pairing": pairing}, "\n".join(lines), as_json=as_json)


def _pairing_text(link: str) -> str:
    import segno

    code = io.StringIO()
    segno.make(link, error="l").terminal(code, border=2, compact=True)
    return f"{code.getvalue()}Pair a phone (works once, for {credentials.LINK_MINUTES[Role.HUMAN]} minutes): {link}"


@with_json_option
@click.command()
@click.option("--url", help="The address that the phone uses, if a proxy is in front of the server.")
def pair(url: str | None, as_json: bool) -> None:
    """Print a single-use code that pairs a phone."""
    from throughline_site.doors.server import network

    server = announced_server()
    if not url and not (server and LAN in server.options):
        stop_first = "`throughline stop`, then " * bool(server and not server.on_demand)
        raise WrongState(
            f"No server is listening on the network; run {stop_first}`throughline serve --lan`, or give --url."
        )
    if url:
        _check_address(url, server)
    open_database()
    link = (url or network.lan_url(server.port if server else 0)).rstrip("/") + credentials.issue_login_path(Role.HUMAN)
    report({"url": link}, _pairing_text(link), as_json=as_json)


def _check_address(url: str, server: RunningServer | None) -> None:
    """A code for a wrong address would fail only on the phone, where nothing says why."""
    found = re.fullmatch(r"https?://([^/]+)/?", url, re.IGNORECASE)
    name = split_domain_port(found[1])[0] if found else ""
    if not name:
        raise Invalid("--url must be a scheme and a host, with no path, such as https://desk.example.")
    try:  # the server's settings count, and they need not be this shell's
        allowed = server.request("GET", "/health", {"Host": name}, b"", timeout=5)[0] != 403 if server else None
    except OSError:
        allowed = None
    if not (validate_host(name, settings.ALLOWED_HOSTS) if allowed is None else allowed):
        raise Invalid(f"The server would refuse that host; start it with THROUGHLINE_ALLOWED_HOSTS={name}.")


@with_json_option
@click.command()
def stop(as_json: bool) -> None:
    """Stop the server of this home."""
    from throughline_site.doors.server import control

    with control.exclusive_start():
        if server := control.current_server():
            control.stop(server)
    text = f"Stopped the server at {server.url}." if server else "No server is running for this home."
    report({"stopped": server is not None}, text, as_json=as_json)


@with_json_option
@click.command()
def restart(as_json: bool) -> None:
    """Restart the server of this home, or start one, in the background."""
    from throughline_site.doors.server import control, launch

    with control.exclusive_start():
        if earlier := control.current_server():
            # Whatever would keep the new one from starting is refused while the old one still runs.
            if "THROUGHLINE_PORT" in config.pinned_environment() and config.port() != earlier.port:
                control.require_free_port(config.host(), config.port())
            if TRUST in earlier.options:
                projects.local_state_of(Path(earlier.folder))
            control.stop(earlier)
    server = launch.relaunch(earlier) if earlier else launch.ensure_server(check=True)
    report({"url": server.url}, f"Throughline is serving at {server.url}, in the background.", as_json=as_json)


@with_json_option
@click.command()
def login(as_json: bool) -> None:
    """Print a single-use link that logs you in as the owner."""
    open_database()
    server = announced_server()
    link = credentials.server_address() + credentials.issue_login_path()
    report({"url": link}, link, as_json=as_json)
    if server is None and os.isatty(1):
        click.echo("No server is running; start one with `throughline serve` before you open the link.", err=True)


@click.command()
@click.option("--check", is_flag=True, help="Only say, by exit status, whether this machine's worker is alive.")
def worker(check: bool) -> None:
    """Run a team's Celery worker, which renders, indexes and builds for this machine."""
    if check:
        open_database()
        sys.exit(not Machine.live().filter(pk=team.machine_id()).exists())
    from throughline_site.celery import app

    app.worker_main(["--quiet", "worker", f"--hostname={team.machine_id()}@%h", "--without-mingle", "--without-gossip"])
