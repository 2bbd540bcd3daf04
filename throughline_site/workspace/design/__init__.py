"""The design of record: mirrored from git into the bus, and put to use."""
