"""What `throughline bootstrap` gives a project besides the wiring: tools, documents and git."""
