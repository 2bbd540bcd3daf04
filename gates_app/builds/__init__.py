"""The build runner: a detached process that takes packages through an author and the gates."""
