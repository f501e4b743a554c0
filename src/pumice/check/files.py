"""Reads the files, and gives each document to the checks of its sort."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pumice.api.errors import PumiceError
from pumice.api.files import BadFile
from pumice.check.combinations import check_combinations
from pumice.check.descheduler import check_descheduler
from pumice.check.findings import Finding, Report, Severity, error
from pumice.check.manifests import Manifests
from pumice.check.rules import check_rules
from pumice.check.scheduler import SchedulerConf
from pumice.controllers.descheduler.document import API_VERSION, KIND
from pumice.inputs.configmaps import embedded, is_scheduler_conf
from pumice.inputs.objects import MANIFESTS, STANDARD_INPUT, Found, files_at, objects_in, read_texts
from pumice.scheduler.config import locate_config

VERSION = 1
_SUFFIXES = (*MANIFESTS, ".conf")
_UNRENDERED = "; is this a template that was not rendered?"


def check_files(paths: Sequence[str], scheduler_conf: str | None = None) -> Report:
    reader = _Reader()
    if scheduler_conf is not None:
        reader.read(str(locate_config(Path(scheduler_conf))), as_conf=True)
    chosen = list(reader.confs)
    for path in paths:
        reader.read(path)
    # Of several, there is no telling under which the objects will run.
    confs = chosen or reader.confs
    findings = [
        *reader.findings,
        *check_rules(reader.manifests),
        *check_combinations(reader.manifests, confs[0] if len(confs) == 1 else None),
    ]
    findings = sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line))
    errors = sum(finding.severity is Severity.ERROR for finding in findings)
    return Report(VERSION, len(reader.seen), errors, len(findings) - errors, findings)


class _Reader:
    """A file that cannot be read is a finding like any other, and the rest are still checked."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.confs: list[SchedulerConf] = []
        self.manifests = Manifests()
        self.seen: set[Path] = set()

    def read(self, given: str, as_conf: bool = False) -> None:
        try:
            files = [Path(given)] if given == "-" else files_at(Path(given), _SUFFIXES)
        except PumiceError as problem:
            files = []
            self.findings.append(Finding(given, 1, Severity.ERROR, str(problem)))
        for file in files:
            if file.resolve() not in self.seen:
                self.seen.add(file.resolve())
                self.findings += self._file(str(file), as_conf)

    def _file(self, name: str, as_conf: bool) -> Iterator[Finding]:
        text = ""
        try:
            [(source, text)] = read_texts([name], _SUFFIXES)
            objects, lines, before = list(objects_in(text, source)), text.split("\n"), len(self.confs)
        except BadFile as problem:
            advice = _UNRENDERED if "{{" in text and "template" not in problem.cause else ""
            yield Finding(problem.source, problem.line, Severity.ERROR, problem.cause + advice)
            return
        except PumiceError as problem:
            yield Finding(STANDARD_INPUT if name == "-" else name, 1, Severity.ERROR, str(problem))
            return
        findings = [finding for found in objects for finding in self._object(found, lines, as_conf)]
        yield from findings
        if as_conf and len(self.confs) == before and not findings:
            yield Finding(
                source, 1, Severity.ERROR, "it holds no scheduler configuration, bare or in a ConfigMap"
            )
        elif as_conf and len(self.confs) > before + 1:
            yield error(self.confs[-1].found, (), "this is a second scheduler configuration; keep one")

    def _object(self, found: Found, lines: Sequence[str], as_conf: bool) -> Iterator[Finding]:
        kind, version = found.document.get("kind"), found.document.get("apiVersion")
        if kind == "ConfigMap":
            for inner in embedded(found, lines, [KIND]):
                if isinstance(inner, BadFile):
                    yield Finding(inner.source, inner.line, Severity.ERROR, inner.cause)
                else:
                    yield from self._object(inner, (), as_conf)
        elif kind == KIND or (version == API_VERSION and kind != "DeschedulerPolicy"):
            yield from check_descheduler(found)
        elif is_scheduler_conf(found) or (as_conf and kind is None):
            self.confs.append(conf := SchedulerConf(found))
            yield from conf.findings()
        else:
            yield from self.manifests.add(found)
