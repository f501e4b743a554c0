"""The dashboard: a read-only live page about a cluster."""
