"""Flat Advantage learners: the baselines of the HASSLE paper."""
