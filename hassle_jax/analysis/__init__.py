"""Statistics over seeds, and the exact figures of maps."""
