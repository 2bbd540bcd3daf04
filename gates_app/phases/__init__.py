"""The end of a design phase: its critique and its pull request."""
