"""Which gangs are worth a try, and what wakes those that are not."""
