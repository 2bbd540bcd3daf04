"""Importing this package declares the app's operations."""

from packages_app.services import discoveries, lifecycle, log, planning, reading, sections

__all__ = ["discoveries", "lifecycle", "log", "planning", "reading", "sections"]
