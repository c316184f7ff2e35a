"""Validated settings, and errors about bad input."""
