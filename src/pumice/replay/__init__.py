"""Runs a workload through the real core in virtual time, for `pumice simulate`. Start at `run.replay`."""
