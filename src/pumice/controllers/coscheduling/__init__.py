"""Gives a Volcano PodGroup to each gang that is spelt for scheduler-plugins or Koordinator."""
