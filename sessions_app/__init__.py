"""What the agents are doing right now."""
