"""Writes Throughline into clients' settings files and takes it out again, keeping all else in them."""
