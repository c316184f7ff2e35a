"""The loop, its schedules, and the host code that drives them."""
