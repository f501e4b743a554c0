"""The scheduler's books: node columns, shapes, tasks, gangs and queues."""
