"""The incremental batch loop, its fitters, and scheduling by repair."""
