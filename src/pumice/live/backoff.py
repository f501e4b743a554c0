"""How long to wait before asking the API server again."""

import random

_FIRST = 0.2
_LONGEST = 10.0


def backoff(failures: int) -> float:
    """Doubles with each failure in a row, with jitter so that retries do not arrive together."""
    return min(_FIRST * 2.0 ** min(failures - 1, 16), _LONGEST) * random.uniform(0.5, 1)
