"""The loop, its schedules, and the run folder."""
