"""Whether a word is a slip for a known one. Stricter than a hint, since a yes can make an error."""

from collections.abc import Iterable
from difflib import get_close_matches


def meant(word: str, known: Iterable[str], likeness: float = 0.8) -> str | None:
    folded = {each.lower(): each for each in known}
    word = word[:200].lower()
    swapped = [each for each in folded if each[:1] == word[:1] and sorted(each) == sorted(word)]
    close = get_close_matches(word, folded, n=1, cutoff=likeness) or swapped
    return folded[close[0]] if close else None
