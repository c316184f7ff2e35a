"""Adapts users' environments, which take random keys and return plain arrays, to `Environment`."""
