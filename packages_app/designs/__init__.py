"""Reads and checks technical designs, and the set of documents around them. Nothing here needs Django."""
