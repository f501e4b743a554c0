"""The Job controller: Job → PodGroup → pods, and the pods' fate back into the Job's status."""
