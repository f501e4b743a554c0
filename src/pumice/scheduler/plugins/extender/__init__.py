"""A site's own HTTP service, asked in the protocol of Volcano's `extender` plugin."""
