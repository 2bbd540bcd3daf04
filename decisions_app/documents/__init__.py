"""Reads and checks design documents. Nothing here needs Django."""
