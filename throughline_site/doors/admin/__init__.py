"""The Django admin. It reads models, and makes every change by calling an operation."""

from throughline_site.doors.admin import builds, bus, design, sessions, system
from throughline_site.doors.admin.base import site

__all__ = ["builds", "bus", "design", "sessions", "site", "system"]
