"""Gangs that have waited their turn hold room as it frees, and short jobs use it meanwhile."""
