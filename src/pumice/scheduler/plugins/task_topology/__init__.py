"""The plugin `task-topology`."""
