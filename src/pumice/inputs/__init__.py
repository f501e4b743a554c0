"""What users hand to the offline commands: manifests, tables of jobs, snapshots and configuration."""
