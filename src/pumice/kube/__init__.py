"""A small Kubernetes API client: credentials, list and watch, writes."""
