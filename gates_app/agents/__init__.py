"""Runs Claude Code and Codex headless. Nothing here needs Django."""
