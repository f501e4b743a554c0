"""HyperNodes: their status, and their discovery from node labels."""
