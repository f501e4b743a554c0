"""Starts a Job at each time of a CronJob's schedule."""
