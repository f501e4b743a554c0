"""From the API server to the core."""
