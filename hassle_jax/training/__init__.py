"""Joins agents, the runner and run folders: resuming, signals and progress."""
