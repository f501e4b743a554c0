"""Kubernetes' own kinds, with only the fields that Pumice reads or writes."""
