"""Annotations that only a scheduler may write."""

from pumice.api import keys
from pumice.api.volcano import cards

BINDING_RECORDS = (keys.BACKFILLED, keys.RESERVATION_ALLOCATED, cards.ASSIGNED, cards.GPU_INDEX)
"""They ride on a pod's Binding, and a restarted scheduler rebuilds its books from them."""
