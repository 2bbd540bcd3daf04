"""Operations on free sections: named pieces of text in the project's state."""

from typing import Annotated, Unpack

from msgspec import Meta

from packages_app.models import Section, SectionView
from throughline_site.core.arguments import MAX_NUMBER, Name, Text
from throughline_site.core.callers import Caller, Role
from throughline_site.core.operations import BOTH, operation
from throughline_site.core.paging import Page, Paging, paginate
from throughline_site.core.refusals import Conflict, Forbidden

FOCUS = "current_focus"
AGENT_SECTIONS = ("active_packages_summary", "recent_discoveries", "latest_activity")

Version = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]  # 0: the section is expected not to exist


@operation(by=Role.AGENT, tool_for=BOTH, route="PUT sections/{section}", command="section set", form=True)
def patch_state(caller: Caller, section: Name, content: Text, expected_version: Version | None = None) -> SectionView:
    """Replace a free section. Agents: active_packages_summary, recent_discoveries or latest_activity.
    A human's current_focus opens every session.
    """
    if caller.role is Role.AGENT and section not in AGENT_SECTIONS:
        raise Forbidden(f"An agent may write only {', '.join(AGENT_SECTIONS)}; ask a person to write {section}.")
    existing = Section.lookup(caller.project_id, section)
    if existing is None:
        if expected_version:
            raise Conflict(f"There is no section {section} yet; leave out expected_version to start it.")
        return Section.add(caller, name=section, content=content).view()
    existing.expect_version(expected_version)
    existing.change(caller, content=content)
    return existing.view()


@operation(by=Role.AGENT, reads=True, route="GET sections/{section}", command="section show")
def get_section(caller: Caller, section: Name) -> SectionView:
    """Show one section."""
    return Section.find(caller, section).view()


@operation(by=Role.AGENT, reads=True, route="GET sections", command="section list")
def list_sections(caller: Caller, **paging: Unpack[Paging]) -> Page[SectionView]:
    """List the free sections."""
    brief = {"name": "name", "updated_at": "updated_at"}
    return paginate(Section.of(caller.project_id), ("number",), Section.view, brief, **paging)
