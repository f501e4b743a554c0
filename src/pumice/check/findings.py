"""What a check has to say, and about which line."""

from enum import StrEnum

import msgspec

from pumice.api.mistakes import FieldPath
from pumice.inputs.objects import Found


class Severity(StrEnum):
    ERROR = "error"
    """It surely cannot work as written."""
    WARNING = "warning"


class Finding(msgspec.Struct, frozen=True):
    file: str
    line: int
    severity: Severity
    message: str


class Report(msgspec.Struct, frozen=True):
    version: int
    files: int
    errors: int
    warnings: int
    findings: list[Finding]


def error(found: Found, path: FieldPath, message: str) -> Finding:
    return Finding(found.source, found.line_of(path), Severity.ERROR, message)


def warning(found: Found, path: FieldPath, message: str) -> Finding:
    return Finding(found.source, found.line_of(path), Severity.WARNING, message)
