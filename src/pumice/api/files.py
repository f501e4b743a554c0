"""Reading the text of a file, up to a limit."""

import json
from pathlib import Path
from typing import BinaryIO

from pumice.api.errors import PumiceError


class BadFile(PumiceError):
    def __init__(self, source: str, line: int, cause: str) -> None:
        super().__init__(f"{source}, line {line}: {cause}")
        self.source, self.line, self.cause = source, line, cause


def read_file(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise PumiceError(f"cannot read {path}: {error.strerror}") from None


def read_stream(file: BinaryIO, source: str, limit: int) -> bytes:
    if len(content := file.read(limit + 1)) > limit:
        raise PumiceError(f"{source} is larger than the limit of {limit // 2**20} MiB")
    return content


def decode_text(content: bytes, source: str) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadFile(source, line, "not valid text; save the file as UTF-8") from None
