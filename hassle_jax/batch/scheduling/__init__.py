"""Schedules by repair, and the training of the value function that guides it."""
