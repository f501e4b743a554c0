"""Decides where and when pods run. `cycle.py` is the cycle, and `scheduler.py` ties the parts together."""
