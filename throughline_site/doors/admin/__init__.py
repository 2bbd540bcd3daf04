"""The Django admin. It reads models, and makes every change by calling an operation."""

from throughline_site.doors.admin import bus, sessions, system
from throughline_site.doors.admin.base import site

__all__ = ["bus", "sessions", "site", "system"]
