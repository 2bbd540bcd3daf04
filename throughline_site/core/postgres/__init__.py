"""The database backend of team mode."""
