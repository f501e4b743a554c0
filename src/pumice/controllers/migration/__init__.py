"""PodMigrationJobs: arbitration, and moving a pod by reserving its room first."""
