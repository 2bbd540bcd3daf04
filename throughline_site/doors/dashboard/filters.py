"""Filters and tags of the dashboard's templates."""

import re
import shlex
import time
from datetime import datetime
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils import timezone
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from decisions_app.models import Document, Requirement
from sessions_app.report import duration
from throughline_site.core.markdown import clip
from throughline_site.core.records import MirroredRecord, Record
from throughline_site.doors.dashboard import addresses, prose, values

register = template.Library()
register.filter("duration", duration)
register.filter("typed", values.as_typed)
register.filter("fingerprint", values.fingerprint)
register.filter("substance", values.substance)

_WORDS = {
    "needs_input": "Needs you",
    "claude": "Claude Code",
    "five_hour": "5 hours",
    "seven_day": "7 days",
    "ci-checks": "CI checks",
    "session_id": "Session",
    "prd": "PRD",
    "tdd": "TDD",
    "adr": "ADR",
    "prd-author": "PRD interview",
    "tdd-author": "Design interview",
}


@register.filter
@lru_cache(maxsize=512)
def markdown(text: str, top_heading: int = 3) -> SafeString:
    return prose.as_html(prose.parser().parse(text), top_heading)


@register.filter
@lru_cache(maxsize=512)
def excerpt(text: str) -> str:
    """The start of a Markdown text, without its marks."""
    pieces = (child for token in prose.parser().parse(text[:600]) for child in [*(token.children or [token]), None])
    plain = "".join(piece.content if piece and piece.type != "softbreak" else " " for piece in pieces)
    return clip(" ".join(plain.split()), 220)


@register.filter
def words(name: str) -> str:
    return _WORDS.get(name) or name.replace("seven_day_", "7 days, ").replace("_", " ").replace("-", " ").capitalize()


@register.filter
def tokens(count: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995:
            return f"{count / size:.{0 if count >= size * 99.95 else 1}f}".removesuffix(".0") + unit
    return f"{count:.0f}"


@register.filter
def rough(seconds: int) -> str:
    """To the minute, so that a page does not change every second."""
    return duration(seconds).partition(" min")[0] + " min" if seconds >= 60 else duration(seconds)


@register.filter
def at_most(number: int, limit: int) -> int:
    return min(number, limit)


@register.filter
def tool_name(name: str | None) -> str:
    return (name or "").rpartition("__")[2]


@register.filter
def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{tool_name(name)} {count}" for name, count in counts.items())


@register.filter
def resume(session: Any) -> str:
    return f"cd {shlex.quote(session.cwd)} && {session.resume_command}" if session.cwd else str(session.resume_command)


@register.filter
def written(replaced: dict[str, Any]) -> list[tuple[str, Any]]:
    """Of the values that a change replaced, those that someone wrote."""
    derived = ("status", "holder", "waiting", "verified")
    return [
        (name, value)
        for name, value in replaced.items()
        if values.as_typed(value) and name not in derived and not name.endswith("_at")
    ]


@register.filter
def evidence(recorded: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name, clip(text, 4000)) for name, value in recorded.items() if (text := values.as_lines(value))]


@register.filter
def is_web_address(text: str | None) -> bool:
    return (text or "").startswith(("https://", "http://"))


@register.filter
def percent(share: float) -> str:
    return f"{share:.0%}"


@register.filter
def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.2f}"


@register.filter
def folder(path: str) -> str:
    return PurePath(path).name or path


@register.filter
def under(text: str, cwd: str) -> str:
    """Without the session's own folder, which is most of each path."""
    return text.replace(f"{cwd}/", "") if len(cwd) > 1 else text


@register.filter
def ago(moment: datetime) -> SafeString:
    seconds = time.time() - moment.timestamp()
    steps = ((86_400, "d"), (3600, "h"), (60, "min"))
    span = next((f"{abs(seconds) // size:.0f} {unit}" for size, unit in steps if abs(seconds) >= size), "")
    local = timezone.localtime(moment)
    text = (
        f"{local:%d %b %Y}"
        if seconds > 30 * 86_400
        else "just now"
        if not span
        else f"{span} ago"
        if seconds > 0
        else f"in {span}"
    )
    return SafeString(f'<time datetime="{moment.isoformat()}" title="{local:%Y-%m-%d %H:%M %Z}">{text}</time>')


@register.filter
def marked(snippet: str) -> SafeString:
    return SafeString(re.sub("«([^«»]*)»", r"<mark>\1</mark>", escape(re.sub(r"\*\*|`", "", snippet))))


@register.filter
def at(mapping: dict[str, str], key: str) -> str:
    return mapping.get(key, "")


@register.filter
def path_of(record: Any) -> str:
    """A bare row is a package's card."""
    if isinstance(record, Record):
        return addresses.record_path(record.project_id, record.KIND, record.public_id)
    return addresses.record_path(record.project_id, "package", record.key)


@register.filter
def source_page(record: MirroredRecord | Requirement) -> str:
    """The address of the document that a record mirrors. A removed one still has its page."""
    found = Document.of(record.project_id).filter(path=record.source).order_by("removed", "-number")
    number = found.values_list("number", flat=True).first()
    return addresses.record_path(record.project_id, "document", number) if number else ""


@register.simple_tag
def meter(share: float | None, label: str = "", whole: float = 1) -> SafeString:
    used = min(max((share or 0) / whole, 0), 1)
    tone = "bad" if used >= 0.85 else "warn" if used >= 0.7 else ""
    bar = '<svg class="meter {}" role="img" aria-label="{}"><rect width="{}%" height="100%"/></svg>'
    return format_html(bar, tone, f"{label} {used:.0%}", f"{used * 100:.1f}")


@register.simple_tag
def icon(name: str) -> SafeString:
    return SafeString(f'<svg class="icon" aria-hidden="true"><use href="/static/throughline/icons.svg#{name}"/></svg>')


@register.simple_tag(takes_context=True)
def with_query(context: template.Context, **changes: object) -> str:
    """This page's address with other parameters, back on its first page."""
    merged = {**context["query"], "cursor": "", **changes}
    return "?" + urlencode({name: value for name, value in merged.items() if value})


@register.simple_tag
def posts(operation: str, owner: Any = None, done: str = "") -> SafeString:
    """A form's attributes. `owner` is a project, or a record of one."""
    project = f"/p/{getattr(owner, 'project_id', owner.pk)}" if owner else ""
    sending = 'method="post" action="{0}" hx-post="{0}" hx-target="find .answer" hx-sync="this:drop" data-done="{1}"'
    return format_html(sending, f"{project}/do/{operation}/", done)


@register.simple_tag(takes_context=True)
def fields(context: template.Context, **hidden: object) -> SafeString:
    """A form's hidden fields, and then the place for its refusal."""
    token = {} if context["csrf_token"] == "NOTPROVIDED" else {"csrfmiddlewaretoken": context["csrf_token"]}
    inputs = format_html_join("", '<input type="hidden" name="{}" value="{}">', (token | hidden).items())
    return format_html('{}<div class="answer"></div>', inputs)


@register.inclusion_tag("dashboard/parts/field.html")
def field(name: str, value: Any, label: str, lines: int = 4, type: str = "text", **options: Any) -> dict[str, Any]:
    text = values.as_typed(value)
    lines = max(lines, 2) if "\n" in text else lines  # an input would drop the line break
    return {"name": name, "text": text, "label": label, "lines": lines, "type": type, **options}
