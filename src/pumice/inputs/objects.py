"""The documents in files, folders and standard input, each with the place it came from."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pumice.api.documents import Parsed
from pumice.api.errors import PumiceError
from pumice.api.files import BadFile, decode_text, read_file, read_stream
from pumice.api.meta import Json
from pumice.api.yaml_values import Step

LARGEST_FILE = 256 * 2**20
MANIFESTS = (".yaml", ".yml", ".json")
STANDARD_INPUT = "standard input"


@dataclass(frozen=True, slots=True)
class Found:
    document: Json
    """Its parts may be shared with other documents, through anchors."""
    source: str
    line_of: Callable[[Sequence[Step]], int]
    """The line of a field such as `("spec", "tasks", 0)`, or of as much of that path as exists."""

    @property
    def line(self) -> int:
        return self.line_of(())

    def error(self, cause: str, path: Sequence[Step] = ()) -> BadFile:
        return BadFile(self.source, self.line_of(path), cause)


def read_texts(paths: Sequence[str], suffixes: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each file's name and text. A file that is named twice is read once, and "-" is standard input."""
    seen = set()
    for given in dict.fromkeys(map(str, paths)):
        if given == "-":
            content = read_stream(sys.stdin.buffer, STANDARD_INPUT, LARGEST_FILE)
            yield STANDARD_INPUT, decode_text(content, STANDARD_INPUT)
            continue
        for path in files_at(Path(given), suffixes):
            if path.resolve() not in seen:
                seen.add(path.resolve())
                yield str(path), decode_text(read_file(path, LARGEST_FILE), str(path))


def files_at(path: Path, suffixes: Sequence[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in suffixes
        and not file.is_dir()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise PumiceError(f"the folder {path} holds no file that ends in {', '.join(suffixes)}")
    return files


def objects_in(text: str, source: str) -> Iterator[Found]:
    """Every mapping, with or without a kind. Lists are unpacked."""
    parsed = Parsed(text, source)
    for index, document in enumerate(parsed.documents):
        yield from unpacked(Found(document, source, partial(parsed.line_of, index)))


def unpacked(found: Found) -> Iterator[Found]:
    document: Any = found.document
    if isinstance(document, list):
        for index, item in enumerate(document):
            yield from unpacked(part_of(found, item, index))
    elif isinstance(document, dict):
        kind = document.get("kind")
        if not (isinstance(kind, str) and kind.endswith("List") and "items" in document):
            yield found
            return
        for item in unpacked(part_of(found, document["items"], "items")):
            # The API server leaves the kind off the items of a PodList.
            if kind != "List" and "kind" not in item.document:
                item.document.update(apiVersion=document.get("apiVersion"), kind=kind.removesuffix("List"))
            yield item
    elif document is not None:
        raise found.error(f"expected an object with apiVersion and kind, but found {str(document)[:40]!r}")


def part_of(whole: Found, part: Any, *steps: Step) -> Found:
    return Found(part, whole.source, lambda path: whole.line_of((*steps, *path)))
