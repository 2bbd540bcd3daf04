"""Operations on decisions, mirrored documents and drafts."""

from decisions_app.services.decisions import (
    get_decision,
    list_decisions,
    propose_decision,
    ratify_decision,
    reaffirm_decision,
    reject_decision,
    supersede_decision,
    update_decision,
)

__all__ = [
    "get_decision",
    "list_decisions",
    "propose_decision",
    "ratify_decision",
    "reaffirm_decision",
    "reject_decision",
    "supersede_decision",
    "update_decision",
]
