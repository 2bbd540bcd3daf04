"""`digest`."""

import click
import msgspec
from django.utils import timezone

from throughline_site.doors.cli import output
from throughline_site.doors.cli.calling import caller_here, joined_here, run_there
from throughline_site.workspace.digest import Digest
from throughline_site.workspace.services.digest import get_digest


@output.with_json_option
@click.command()
@click.option("--since", default="", help="Such as 12h, 3 days, monday or a date. Default: the last working day.")
@click.option("--limit", default=20, help="How many to list under each heading.", show_default=True)
def digest(since: str, limit: int, as_json: bool) -> None:
    """What was finished, decided, discovered and halted, and what waits for a person."""
    if local := joined_here():
        found = msgspec.convert(run_there(local, get_digest, {"since": since, "limit": limit}), Digest)
    else:
        found = get_digest(caller_here(get_digest), since, limit)
    output.report(found, _as_text(found), as_json=as_json)


def _as_text(digest: Digest) -> str:
    blocks = [f"Since {timezone.localtime(digest.since):%A %d %B %Y, %H:%M %Z}"]
    for group in digest.groups:
        lines = [f"{group.heading} ({group.count:,})"]
        for item in group.items:
            name = item.id if item.kind == "package" else f"{item.kind} {item.id}"
            lines.append(f"  {name}: {item.title}" + f" ({item.detail})" * bool(item.detail))
        more = group.count - len(group.items)
        blocks.append("\n".join(lines + [f"  and {more:,} more; raise --limit to see them"] * bool(more)))
    return "\n\n".join(blocks + ["Nothing has happened, and nothing waits for a person."] * (not digest.groups))
