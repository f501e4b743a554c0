"""The one exception that reaches users, and help in wording it."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class PumiceError(Exception):
    """Something that the user can fix. The message says what, and is shown without a traceback."""


def hint(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, list(known), n=1)
    return f'; did you mean "{close[0]}"?' if close else ""


def check_known(name: str, what: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(f'unknown {what} "{name}"{hint(name, known) or "; there are " + ", ".join(known)}')
