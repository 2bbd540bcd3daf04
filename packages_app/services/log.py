"""Operations for the notes that are kept while a package is worked on."""

from typing import Literal, Unpack

from packages_app.models import LogEntry, LogEntryView, Package, PackageView
from packages_app.services.lifecycle import carry_on
from throughline_site.core.arguments import Name, Number, Prose, Text
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import AGENTS, BOTH, operation
from throughline_site.core.paging import Page, Paging, paginate

BRIEF_ENTRY = 600


@operation(by=Role.AGENT, tool_for=BOTH, route="POST packages/{package_id}/log", command="log add", form=True)
def append_log(caller: Caller, package_id: Name, entry: Prose) -> LogEntryView:
    """Log progress on a package, so that the next session can carry on."""
    package = Package.find(caller, package_id)
    carry_on(caller, package)
    return package.log(caller, entry).view(package_id)


@operation(by=Role.AGENT, reads=True, route="GET packages/{package_id}/log", command="log show")
def list_log(caller: Caller, package_id: Name, **paging: Unpack[Paging]) -> Page[LogEntryView]:
    """List a package's log, oldest first."""
    rows = LogEntry.objects.filter(package=Package.find(caller, package_id))
    page = paginate(rows, ("id",), lambda entry: entry.view(package_id), **paging)
    for line in page.results if paging.get("brief") else ():
        if len(line.entry) > BRIEF_ENTRY:
            line.entry = f"{line.entry[:BRIEF_ENTRY]}… (`throughline log show` has the rest)"
    return page


@operation(by=Role.AGENT, tool_for=AGENTS, route="POST packages/{id}/note", command="package note")
def update_package_field(
    caller: Caller,
    id: Name,
    field: Literal["decisions_made", "verification"],
    value: Text,
    expected_version: Number | None = None,
) -> PackageView:
    """Replace a package's notes on what you decided or how you verified it."""
    package = Package.find(caller, id, expected_version)
    carry_on(caller, package)
    package.change(caller, **{field: value})
    return package.view()
