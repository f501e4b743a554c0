"""Remembers what each expression says of each distinct device."""

import re
from functools import lru_cache

import msgspec

from pumice.api.kubernetes.devices import Device

_DEVICE = re.compile(r"\bdevice\b")
_PLAIN_READ = re.compile(
    r"""\bdevice\.(?:driver\b|(?:attributes|capacity)\[["'][\w.-]+["']\]\.(\w+)\b(?!\s*\())"""
)
_ANSWERS_KEPT = 200_000


class Expression:
    def __init__(self, text: str) -> None:
        from pumice.scheduler.dra.cel import compile_selector

        self._evaluate = compile_selector(text)
        reads = _PLAIN_READ.findall(text)
        # Every GPU has its own UUID, so devices are told apart only by what is read, where that is plain.
        self._reads = set(reads) if len(reads) == len(_DEVICE.findall(text)) else None
        self._answers: dict[bytes, bool | str] = {}

    def selects(self, driver: str, device: Device) -> bool | str:
        """A string is an error."""
        read = [
            [
                pair
                for pair in values.items()
                if self._reads is None or pair[0].rpartition("/")[2] in self._reads
            ]
            for values in (device.attributes, device.capacity)
        ]
        if (answer := self._answers.get(key := msgspec.json.encode((driver, read)))) is None:
            if len(self._answers) >= _ANSWERS_KEPT:
                self._answers.clear()
            answer = self._answers[key] = self._evaluate(driver, device)
        return answer


@lru_cache(maxsize=256)
def expression(text: str) -> Expression:
    return Expression(text)
