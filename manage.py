#!/usr/bin/env python
"""Every `throughline` command, and Django's own."""

from throughline_site.doors.entry import manage

if __name__ == "__main__":
    manage()
