"""Replies, read as Go reads them: keys in any case, and zero values for what is missing or null."""

from typing import Any, TypeVar

import msgspec


class Reply(msgspec.Struct, frozen=True, rename=lambda name: name.replace("_", "")):
    """As it stands, a reply that is not read."""


class PredicateReply(Reply, frozen=True):
    status: str = ""
    code: int = 0


class PrioritizeReply(Reply, frozen=True):
    node_score: dict[str, float | None] | None = None
    error_message: str = ""


class OverusedReply(Reply, frozen=True):
    overused: bool = False


class VoteReply(Reply, frozen=True):
    status: int = 0


class ReadyReply(Reply, frozen=True):
    status: bool = False


class EventReply(Reply, frozen=True):
    error_message: str = ""


class _Victim(Reply, frozen=True):
    uid: str = ""


class VictimsReply(Reply, frozen=True):
    status: int = 0
    victims: tuple[dict[str, Any], ...] = ()

    @property
    def uids(self) -> set[str]:
        return {_convert(victim, _Victim).uid for victim in self.victims}

    def __post_init__(self) -> None:
        _ = self.uids  # So that an ill-typed victim fails the whole reply.


R = TypeVar("R", bound=Reply)


def read_reply(body: bytes, type: type[R]) -> R:
    """Raises ValueError, in words that do not change from one call to the next."""
    if type is Reply:
        return type()
    if not body.strip():
        raise ValueError("its reply is empty")
    try:
        document = msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise ValueError("its reply is not JSON") from None
    try:
        return _convert(document, type)
    except msgspec.ValidationError as error:
        raise ValueError(f"its reply is ill-typed: {error}") from None


def _convert(document: Any, type: type[R]) -> R:
    if isinstance(document, dict):
        document = {key.lower(): value for key, value in document.items() if value is not None}
    return msgspec.convert(document, type)
