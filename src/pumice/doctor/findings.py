"""What the checks find. The JSON form is public."""

from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

import msgspec

VERSION = 1
_EXAMPLES = 3


class Severity(StrEnum):
    BLOCKER = "blocker"
    UNCHECKED = "unchecked"
    WARNING = "warning"
    NOTE = "note"
    OK = "ok"


class Finding(msgspec.Struct, frozen=True):
    severity: Severity
    code: str
    message: str
    fix: str = ""
    count: int = 0
    """How many objects it concerns, of which `examples` names a few."""
    examples: tuple[str, ...] = ()


class Section(msgspec.Struct, frozen=True):
    name: str
    findings: list[Finding]

    @classmethod
    def of(cls, name: str, findings: Iterable[Finding]) -> "Section":
        """The gravest first, and each once."""
        return cls(name, sorted(dict.fromkeys(findings), key=lambda f: list(Severity).index(f.severity)))


class Report(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    server: str
    sections: list[Section]

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for section in self.sections for finding in section.findings)


@dataclass(slots=True)
class Tally:
    """Counts any number of objects, and keeps the first few names."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, name: str) -> None:
        self.count += 1
        insort(self.examples, name)
        del self.examples[_EXAMPLES:]

    def merge(self, other: "Tally") -> None:
        self.count += other.count
        self.examples = sorted(self.examples + other.examples)[:_EXAMPLES]

    def finding(self, severity: Severity, code: str, message: str, fix: str) -> Finding:
        return Finding(severity, code, message, fix, self.count, tuple(self.examples))
