"""Volcano's kinds and annotations."""
