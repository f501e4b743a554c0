"""Typed Kubernetes objects, their units and well-known keys, and the effects that change them."""
