"""The live driver: watches a real API server, and carries out what the core decides."""
