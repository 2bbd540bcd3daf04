"""Starting, running and stopping the one server of a home."""
