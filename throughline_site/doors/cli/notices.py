"""Switching notices on and off."""

import sys

import click

from throughline_site.doors.cli.output import report, with_json_option
from throughline_site.doors.server.database import open_database


@with_json_option
@click.command()
@click.argument("urls", nargs=-1)
@click.option("--off", is_flag=True, help="Send no more.")
@click.option("--deliver", is_flag=True, hidden=True)
def notices(urls: tuple[str, ...], off: bool, deliver: bool, as_json: bool) -> None:
    """Be told when something needs you, at Apprise URLS such as ntfy://TOPIC. A first notice tries them."""
    from throughline_site.workspace import notices

    if deliver:
        if not notices.deliver(sys.stdin.read()):
            click.echo("A notice could not be delivered; `throughline notices URL` tries the address.", err=True)
        return
    open_database()
    if urls or off:
        notices.set_addresses([] if off else list(urls))
    failed = bool(urls) and not off and not notices.deliver("Notices are on.")
    services = [url.partition(":")[0] for url in notices.addresses()]  # the rest of an address is a secret
    text = f"Notices go to: {', '.join(services)}." if services else "Notices are off."
    report(
        {"services": services, "failed": failed}, text + " The first one was not delivered." * failed, as_json=as_json
    )
    sys.exit(failed)
