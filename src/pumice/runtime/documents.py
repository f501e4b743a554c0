"""Whole objects as JSON. They cost far more memory than the typed fields, so they are kept only on demand."""

from collections.abc import Collection

import msgspec

from pumice.api.meta import Document, Kind, Object


class Documents:
    def __init__(self) -> None:
        self.incomplete: dict[Kind, None] = {}
        """Only watch events bring documents, so whoever needs these kinds must read them all first."""
        self._kept: dict[Kind, dict[str, tuple[int, msgspec.Raw]]] = {}

    def __getitem__(self, found: Object) -> msgspec.Raw:
        """Of an object that is gone, only the typed fields are left."""
        kept = self._kept.get(type(found), {}).get(found.uid)
        return kept[1] if kept else msgspec.Raw(msgspec.json.encode(found))

    def keep(self, kinds: Collection[Kind]) -> None:
        """These kinds from now on, and no others."""
        self.incomplete = {kind: None for kind in kinds if kind not in self._kept or kind in self.incomplete}
        self._kept = {kind: self._kept.get(kind, {}) for kind in kinds}

    def mark_incomplete(self, kind: Kind) -> None:
        if kind in self._kept:
            self.incomplete[kind] = None

    def put(self, kind: Kind, found: Object, document: Document | None) -> None:
        if (kept := self._kept.get(kind)) is not None and document is not None:
            version = int(found.metadata.resource_version)
            if found.uid not in kept or kept[found.uid][0] < version:
                kept[found.uid] = version, msgspec.Raw(msgspec.json.encode(document))

    def drop(self, kind: Kind, uid: str) -> None:
        if kind in self._kept:
            self._kept[kind].pop(uid, None)
