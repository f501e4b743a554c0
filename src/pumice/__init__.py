"""A batch and gang scheduler for shared GPU clusters on Kubernetes."""
