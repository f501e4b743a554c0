"""Packs GPUs by what the pods seen so far could still use."""
