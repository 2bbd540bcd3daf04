"""Words for a sync and for a draft."""

from typing import Any

from throughline_site.core.markdown import inline, quote


def sync_text(result: dict[str, Any]) -> str:
    lines = [f"Could not fetch, so a merge made elsewhere may be missing ({result['offline']})."] * bool(
        result["offline"]
    )
    lines.append(f"Mirrored {result['branch']} at {result['commit'][:7]}. Documents changed: {result['changed']}.")
    if result["errors"] or result["warnings"]:
        lines.append(f"Errors: {result['errors']}. Warnings: {result['warnings']}. `throughline lint` lists them.")
    return "\n".join(lines)


def draft_text(draft: dict[str, Any]) -> str:
    if not draft["started_at"]:
        return f"There is no {draft['skill']} draft."
    parts = [f"A {draft['skill']} draft, last saved {draft['updated_at'][:16].replace('T', ' ')} UTC."]
    parts += ["The PRD has moved since this draft began."] * draft["prd_moved"]
    parts += [
        f"{inline(one['header'])}: {inline(one['question'])}\n{quote(one['answer'])}" for one in draft["interview"]
    ]
    if draft["draft_doc"]:
        parts.append(f"The document so far (--json gives it unquoted):\n{quote(draft['draft_doc'])}")
    return "\n\n".join(parts)
