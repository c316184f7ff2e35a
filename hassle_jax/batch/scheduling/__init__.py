"""Schedules by repair, and the training of their guide."""
