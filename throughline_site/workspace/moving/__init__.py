"""Moving a project in and out: a reader for each other tracker, and our own export."""
