"""Operations that span the apps."""

from throughline_site.workspace.services.records import (
    dismiss_warning,
    get_context,
    get_history,
    get_record,
    get_state,
    list_records,
    search,
)

__all__ = [
    "dismiss_warning",
    "get_context",
    "get_history",
    "get_record",
    "get_state",
    "list_records",
    "search",
]
