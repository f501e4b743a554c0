"""A pod's own say in how the plugin resource-strategy-fit scores it."""

from typing import Annotated, Literal

import msgspec

Strategy = Literal["LeastAllocated", "MostAllocated"]
_Weights = dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e9)]]


def strategy_weights(text: str) -> dict[str, float] | None:
    """None unless it is JSON such as `{"cpu": 2}`."""
    try:
        return msgspec.json.decode(text, type=_Weights)
    except msgspec.DecodeError:
        return None
