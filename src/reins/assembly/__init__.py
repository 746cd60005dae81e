"""From options to a running agent."""
