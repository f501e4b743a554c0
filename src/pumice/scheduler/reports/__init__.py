"""Controllers that write what the scheduler knows on pods, PodGroups and Queues."""
