"""What spans the apps: the context, generated files, search and client wiring."""
