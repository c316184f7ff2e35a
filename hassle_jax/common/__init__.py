"""The agent interface, and the types of results."""
