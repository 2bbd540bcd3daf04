"""Whether work is really done: builds, gates and their evidence."""
