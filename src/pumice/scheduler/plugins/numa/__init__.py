"""The plugin numa-aware."""
