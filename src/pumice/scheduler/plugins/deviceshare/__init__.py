"""Shared GPU cards: vGPU and gpu-share."""
