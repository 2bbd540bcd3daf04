"""Operations that span the apps."""

from throughline_site.workspace.services import design, digest, laptops, moving, thread, workers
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
    "design",
    "digest",
    "dismiss_warning",
    "get_context",
    "get_history",
    "get_record",
    "get_state",
    "laptops",
    "list_records",
    "moving",
    "search",
    "thread",
    "workers",
]
