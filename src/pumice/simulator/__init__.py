"""The virtual-time driver: the real core against an API server that lives in memory."""
