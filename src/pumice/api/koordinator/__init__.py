"""Koordinator's kinds and annotations."""
