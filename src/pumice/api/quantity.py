"""Resource quantities as exact integers: CPU in millicores, everything else in its own unit."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache

Quantity = str | int | float
ResourceList = dict[str, Quantity]
Resources = dict[str, int]

_LARGEST = 2**63 - 1
_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]?))", re.ASCII
)


@lru_cache(maxsize=1024)
def parse_quantity(quantity: Quantity, scale: int = 1) -> int:
    """The quantity times `scale`, rounded up. As in Kubernetes, one beyond an int64 is capped."""
    if not (match := _QUANTITY.fullmatch(str(quantity).strip())):
        raise ValueError(f"{str(quantity)[:40]!r} is not a quantity such as 2, 500m or 16Gi")
    number, exponent, suffix = match.groups()
    unit = _BINARY.get(suffix) or Fraction(10) ** (int(exponent) if exponent else _DECIMAL[suffix])
    return min(math.ceil(Fraction(number) * unit * scale), _LARGEST * scale)


def _is_cpu(name: str) -> bool:
    return name in ("cpu", "requests.cpu", "limits.cpu")


def _is_bytes(name: str) -> bool:
    return (name.endswith(("memory", "storage")) and "/" not in name) or "hugepages-" in name


def parse_resources(quantities: Mapping[str, Quantity]) -> Resources:
    return {name: _parse_resource(name, quantity) for name, quantity in quantities.items()}


@lru_cache(maxsize=1024, typed=True)
def _parse_resource(name: str, quantity: Quantity) -> int:
    try:
        amount = min(parse_quantity(quantity, 1000 if _is_cpu(name) else 1), _LARGEST)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if amount < 0:
        raise ValueError(f"{name}: {quantity} is negative")
    return amount


def readable_resources(quantities: Mapping[str, Quantity]) -> Resources:
    """For what a kubelet reports: an amount that cannot be read counts as none."""
    parsed: Resources = {}
    for name, quantity in quantities.items():
        with suppress(ValueError):
            parsed |= parse_resources({name: quantity})
    return parsed


def format_quantity(name: str, amount: int) -> str:
    if _is_cpu(name):
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and _is_bytes(name):
        for suffix, unit in _BINARY.items():
            if amount % unit == 0:
                return f"{amount // unit}{suffix}"
    return str(amount)


def format_resources(resources: Mapping[str, int]) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in sorted(resources.items())}


def add(total: Resources, part: Mapping[str, int], times: int = 1) -> None:
    """Add to a total in place. A resource that comes to zero leaves it."""
    for name, amount in part.items():
        if result := total.get(name, 0) + amount * times:
            total[name] = result
        else:
            total.pop(name, None)
