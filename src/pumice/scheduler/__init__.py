"""Decides where and when pods run. `scheduler.py` ties the parts together."""
