"""Finds nodes: for one pod, and for the pods that must go together."""
