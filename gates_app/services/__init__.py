"""Operations on builds."""

from gates_app.services import learnings, runs, starting

__all__ = ["learnings", "runs", "starting"]
