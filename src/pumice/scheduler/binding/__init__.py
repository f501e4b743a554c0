"""From a placement to a bound gang."""
