"""Time-division multiplexing: nodes that are lent for part of each day."""
