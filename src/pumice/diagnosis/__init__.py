"""Answers questions about a cluster by running the real core on a copy of it."""
