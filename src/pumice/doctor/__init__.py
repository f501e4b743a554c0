"""Reads a cluster, and says what stands in the way of running Pumice on it."""
