"""Finds the mistakes in manifests and configurations, without a cluster."""
