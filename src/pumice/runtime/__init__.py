"""What the scheduler and the controllers both stand on: the object cache and the reconcile loop."""
