"""The cache of watched objects."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import msgspec

from pumice.api.inputs import Listed, Seen
from pumice.api.meta import Key, Kind, Object, Unreadable
from pumice.runtime.documents import Documents

log = logging.getLogger(__name__)

T = TypeVar("T", bound=Object)


class Change(msgspec.Struct, Generic[T], frozen=True, gc=False):
    """One object appeared, changed or left. `old` and `new` never differ in UID."""

    kind: type[T]
    old: T | None
    new: T | None
    latest: T
    """`new`, or the last known state of an object that left."""


class Index(Generic[T]):
    """The objects of one kind, grouped by a value that they have. None leaves an object out."""

    def __init__(self, value_of: Callable[[T], Hashable | None]) -> None:
        self._value_of = value_of
        self._groups: dict[Hashable, dict[Key, T]] = {}
        self._values: dict[Key, Hashable] = {}

    def __getitem__(self, value: Hashable) -> Mapping[Key, T]:
        return self._groups.get(value, {})

    def update(self, key: Key, new: T | None) -> None:
        try:
            after = self._value_of(new) if new else None
        except Exception:
            log.exception("Could not index %s %s", type(new).__name__, key)
            after = None
        if (before := self._values.get(key)) is not None and before != after:
            del self._values[key], self._groups[before][key]
            if not self._groups[before]:
                del self._groups[before]
        if new and after is not None:
            self._values[key] = after
            self._groups.setdefault(after, {})[key] = new


class Store:
    def __init__(self) -> None:
        self._objects: dict[Kind, dict[Key, Any]] = defaultdict(dict)
        self._indexes: dict[Kind, list[Index[Any]]] = defaultdict(list)
        self.versions: dict[Kind, int] = {}
        """How far each watch has come. A kind that the cluster does not serve is absent."""
        self.unreadable: dict[tuple[Kind, Key], Unreadable] = {}
        self.documents = Documents()

    def __getitem__(self, kind: type[T]) -> Mapping[Key, T]:
        return self._objects[kind]

    def index(self, kind: type[T], value_of: Callable[[T], Hashable | None]) -> Index[T]:
        """Made on first use, and shared by all who pass the same function."""
        for known in self._indexes[kind]:
            if known._value_of is value_of:
                return known
        index = Index(value_of)
        for key, found in self[kind].items():
            index.update(key, found)
        self._indexes[kind].append(index)
        return index

    def apply(self, news: Seen | Listed) -> Iterator[Change[Any]]:
        """Take in a watch event or a list. Each change is yielded as soon as the store shows it."""
        kind = news.kind
        if isinstance(news, Seen):
            version = int(news.object.metadata.resource_version)
            self.versions[kind] = max(self.versions.get(kind, 0), version)
            yield from self._remove(kind, news.object) if news.deleted else self._put(kind, news.object)
            if not news.deleted and not isinstance(news.object, Unreadable):
                self.documents.put(kind, news.object, news.document)
            return
        self.versions[kind] = news.version
        self.documents.mark_incomplete(kind)
        known = [*self[kind].values(), *(bad for (of, _), bad in self.unreadable.items() if of is kind)]
        listed = {found.key for found in news.objects} if known else set()
        for gone in known:
            if gone.key not in listed:
                yield from self._remove(kind, gone)
        for found in news.objects:
            yield from self._put(kind, found)

    def _put(self, kind: Kind, new: Object) -> Iterator[Change[Any]]:
        key = new.key
        old = self._objects[kind].get(key)
        if old and (old.metadata.uid != new.metadata.uid or isinstance(new, Unreadable)):
            yield self._change(kind, key, old, None, old)
            old = None
        if isinstance(new, Unreadable):
            self.unreadable[kind, key] = new
        elif not old or old.metadata.resource_version != new.metadata.resource_version:
            if self.unreadable:
                self.unreadable.pop((kind, key), None)
            yield self._change(kind, key, old, new, new)

    def _remove(self, kind: Kind, final: Object) -> Iterator[Change[Any]]:
        key = final.key
        self.unreadable.pop((kind, key), None)
        if (old := self._objects[kind].get(key)) and old.uid == final.uid:
            yield self._change(kind, key, old, None, final if isinstance(final, kind) else old)

    def _change(self, kind: Kind, key: Key, old: Any, new: Any, latest: Object) -> Change[Any]:
        if new:
            self._objects[kind][key] = new
        else:
            del self._objects[kind][key]
            self.documents.drop(kind, old.uid)
        for index in self._indexes[kind]:
            index.update(key, new)
        return Change(kind, old, new, latest)
