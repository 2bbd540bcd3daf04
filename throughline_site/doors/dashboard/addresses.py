"""Addresses of records. Built by hand, because reversing a URL for each card would be most of a board's time."""

from urllib.parse import quote


def record_path(project_id: int, kind: str, id: str | int) -> str:
    name = quote(str(id), safe="")
    pages = {"decision": f"decisions/{name}/", "discovery": f"discoveries/{name}/", "section": "sections/"}
    return f"/p/{project_id}/{pages.get(kind, f'packages/{name}/')}"
