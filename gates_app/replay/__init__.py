"""The test-first gate: it believes only what it runs. Nothing here imports Django."""
