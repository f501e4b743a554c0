"""Python's garbage collector, as set by every process that holds a cluster's objects."""

import gc


def collect_seldom() -> None:
    """The objects are many and have no cycles, so frequent collections would only walk them."""
    gc.set_threshold(50_000, 20, 20)
