"""Runs the plugins that a site writes against `pumice.plugin`."""
