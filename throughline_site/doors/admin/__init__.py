"""The Django admin. It reads models, and makes every change by calling an operation."""

from throughline_site.doors.admin import bus, system
from throughline_site.doors.admin.base import site

__all__ = ["bus", "site", "system"]
