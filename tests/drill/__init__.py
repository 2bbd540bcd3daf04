"""The fault drill: `python -m tests.drill [--team] [--faults N] [--seed N]`."""
