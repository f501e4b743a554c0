"""Keeps a gang, and each of its sub-groups, close together in the network."""
