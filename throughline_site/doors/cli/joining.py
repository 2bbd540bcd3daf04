"""`throughline join`, and leaving again."""

import os
import re
import socket
import sys
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import click

from throughline_site.core import config
from throughline_site.core.files import write_private_json
from throughline_site.core.refusals import Conflict, Forbidden, Invalid, Refusal
from throughline_site.doors.cli import setup as init
from throughline_site.doors.cli.output import print_json, say, with_json_option

if TYPE_CHECKING:
    from throughline_site.workspace.bootstrap import Setup
    from throughline_site.workspace.wiring.changes import Change


@with_json_option
@click.command()
@click.argument("url")
@click.argument("token", required=False)
@click.option("--name", help="What the dashboard calls this machine. Default: its host name.")
@click.option("--allow-http", is_flag=True, help="Send the token unencrypted, on a network that you trust.")
@click.option("--desktop", is_flag=True, help="Also wire Claude Desktop, as a human.")
@click.option("--planner", is_flag=True, help="Also give Claude Code the human tools; each call asks you first.")
@init.format_on_edit_option
@click.option("--local", "local_only", is_flag=True, help="Change no tracked file.")
def join(url: str, token: str | None, name: str | None, allow_http: bool, as_json: bool, **choices: bool) -> None:
    """Wire this repository to a project on a shared server.

    Without TOKEN, it is read from standard input or asked for, which keeps it out of the shell's history.
    """
    from packages_app.policy import laptops_word
    from throughline_site.core.remote import Remote, checked_url
    from throughline_site.doors.mcp import catalogue
    from throughline_site.doors.server.launch import ensure_server
    from throughline_site.workspace import link
    from throughline_site.workspace.services.laptops import remove_laptop, report_laptop

    remote = Remote(checked_url(url, allow_http=allow_http), _authority())
    setup = init.setup_of(Path.cwd(), **choices)
    local, root = setup.local, setup.wiring.root
    if local.folder.is_dir() and local.joined.get("url") != remote.url:
        owner = f"has joined {local.joined['url']}" if local.joined else "is a project of this machine's own"
        raise Conflict(f"{root} {owner}; run `throughline init --undo` there first, which keeps its records.")
    token = _token(token)
    # The same after a new token, so that the sessions stay this folder's; and of no use to any other server.
    secret = sha256(os.fsencode(f"{config.kept_secret('laptop-secret', 32)} {remote.url} {local.identity}")).hexdigest()
    us = {"secret": secret, "name": name or local.joined.get("name") or socket.gethostname(), "folder": str(root)}
    receipt = link.ask(remote, token, report_laptop, {}, **us, requires_gates=laptops_word(root))
    is_new = local.joined.get("machine") != receipt.machine
    try:
        if local.joined and is_new:
            raise Conflict(
                f"That token is for another project, {receipt.project}; run `throughline init --undo` first."
            )
        require_role(setup, receipt.role)
    except Refusal:
        if is_new:
            link.ask(remote, token, remove_laptop, {}, secret=secret)
        raise
    local.create()
    local.save_token("joined", token)
    about = {
        "project": receipt.project,
        "role": receipt.role,
        "machine": receipt.machine,
        "identity": str(local.identity),
    }
    local.joined = {"url": remote.url, "ca_file": remote.ca_file, **us, **about}
    changes = setup.wire()
    write_private_json(local.joined_path, local.joined)
    catalogue.save()
    link.Link(local).pull(afresh=True)
    try:
        ensure_server()
    except Refusal as refusal:
        click.echo(f"Sessions and {setup.wiring.docs_dir} will not be kept in step yet. {refusal}", err=True)
    if as_json:
        return print_json({"project": receipt.project, "role": receipt.role, "files": init.listed(changes)})
    say(f"Joined {receipt.project} at {remote.url} with the {receipt.role} role, in {root}")
    init.report_changes(changes, as_json=False)
    say("\nThe project now sees this repository's sessions: titles, paths, tools and token counts, never transcripts.")
    say(f"\n{init.TO_TRUST}\n\nNext: `throughline doctor` tries every link, and `throughline init --undo` leaves.")
    return None


def leave(setup: "Setup") -> "list[Change]":
    from throughline_site.workspace.link import Link
    from throughline_site.workspace.services.laptops import FORGOTTEN_AFTER, remove_laptop

    with (link := Link(setup.local)).turn():
        try:
            link.ask(remove_laptop, secret=setup.local.joined["secret"])
        except Refusal:
            kept = f"keeps this folder's sessions for {FORGOTTEN_AFTER.days} days"
            click.echo(f"{setup.local.joined['url']} could not be told, so it {kept}.", err=True)
        return setup.undo()


def require_role(setup: "Setup", role: str) -> None:
    if role == "agent" and (setup.wiring.desktop or setup.wiring.planner):
        raise Forbidden("--desktop and --planner need a human's token; run `throughline join` with one.")


def _authority() -> str:
    """Noted now, since a client starts its hooks without this shell's variables."""
    if not (name := os.environ.get("SSL_CERT_FILE", "")):
        return ""
    if not (path := Path(name).expanduser().absolute()).is_file():
        raise Invalid(f"SSL_CERT_FILE names {path}, which is not a file; correct it, or unset it.")
    return str(path)


def _token(given: str | None) -> str:
    if given in (None, "-"):
        is_asked = sys.stdin.isatty()
        given = (
            click.prompt("Token", hide_input=True, err=True)
            if is_asked
            else sys.stdin.buffer.read(1000).decode("utf-8-sig", "replace")
        )
    if not re.fullmatch(r"[!-~]{1,200}", token := str(given).strip()):
        raise Invalid("That is not a token; `throughline token` prints one on the server, and it is one word.")
    return token
