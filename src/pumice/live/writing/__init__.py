"""From the core to the API server and to extenders."""
