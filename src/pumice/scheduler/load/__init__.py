"""What nodes really use, as a monitoring system measures it."""
