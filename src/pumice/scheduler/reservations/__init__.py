"""Reservations. Each is a stand-in pod in a stand-in gang, so it is placed, charged and seen as a pod is."""
