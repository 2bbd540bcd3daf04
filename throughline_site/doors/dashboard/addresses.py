"""Addresses of records. Built by hand, because reversing a URL for each card would be most of a board's time."""

from urllib.parse import quote

_FOLDERS = {
    "decision": "decisions",
    "discovery": "discoveries",
    "requirement": "requirements",
    "document": "documents",
    "run": "builds",
}


def record_path(project_id: int, kind: str, id: str | int) -> str:
    if kind == "section":
        return f"/p/{project_id}/sections/"
    # A spec-kit requirement's id holds a slash, and some proxies refuse an encoded one.
    name = quote(str(id), safe="/" if kind == "requirement" else "")
    return f"/p/{project_id}/{_FOLDERS.get(kind, 'packages')}/{name}/"
