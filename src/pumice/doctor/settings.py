"""The flags and the scheduler configuration that are in use."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pumice.api.errors import PumiceError
from pumice.api.kubernetes.configuration import ConfigMap
from pumice.doctor.configuration import check_configuration
from pumice.doctor.findings import Finding, Severity
from pumice.doctor.programs import Program, Role
from pumice.doctor.reading import checking
from pumice.kube.client import Client
from pumice.kube.listing import find
from pumice.scheduler.config import DEFAULT, PRESETS

JudgeFlag = Callable[[str, str], list[str]]
"""Given a flag's name and value, says why it has no effect. Raises PumiceError if it is refused."""


def check_flags(programs: Sequence[Program], judge: JudgeFlag) -> list[Finding]:
    findings = []
    for program, severity in _in_use(programs, Role.SCHEDULER, Role.CONTROLLERS):
        ignored, refused = [], []
        for name, values in program.flags.items():
            # Each gate by itself, so that all that are missing are told.
            for value in ",".join(values).split(",") if name == "feature-gates" else values:
                try:
                    ignored += [f"--{name}"] if judge(name, value) else []
                except PumiceError as error:
                    fix = "Leave it out of Pumice's flags, if you can do without it."
                    refused.append(Finding(severity, "FlagRefused", f"{program}: {error}", fix))
        findings += refused or [
            Finding(Severity.OK, "FlagsAccepted", f"Pumice accepts the flags of {program}.")
        ]
        if ignored:
            message = f"{program} has flags without effect on Pumice: {', '.join(ignored)}."
            findings.append(Finding(Severity.NOTE, "FlagIgnored", message, "None is needed."))
    return findings


async def check_mounted(client: Client, programs: Sequence[Program]) -> tuple[list[Finding], Any]:
    """The findings, and the configuration that Pumice has or would be given, if that is known."""
    findings: list[Finding] = []
    documents, seen = [], set()
    schedulers = [program for program in programs if "scheduler" in program.components]
    for program, severity in _in_use(schedulers, Role.SCHEDULER):
        with checking(f"the configuration of {program}", findings):
            text, source = await _configuration(client, program, findings)
            if text is not None and source not in seen:
                seen.add(source)
                found, document = check_configuration(text, source, severity)
                findings += found
                documents += [document] if severity is Severity.BLOCKER else []
    if not findings:
        message = "No scheduler was found whose configuration could be checked."
        findings.append(
            Finding(Severity.NOTE, "NoConfiguration", message, "Name a file with --scheduler-conf.")
        )
    return findings, next(iter(documents), None)


def _in_use(programs: Sequence[Program], *roles: Role) -> Iterator[tuple[Program, Severity]]:
    """Once Pumice is deployed its own settings count, and Volcano's only tell what would be lost."""
    ours = [program for program in programs if program.role is Role.PUMICE]
    yield from ((program, Severity.BLOCKER) for program in ours)
    for program in programs:
        if program.role in roles and (program.running or not ours):
            yield program, Severity.WARNING if ours else Severity.BLOCKER


async def _configuration(client: Client, program: Program, findings: list[Finding]) -> tuple[str | None, str]:
    path, ours = program.flag("scheduler-conf"), program.role is Role.PUMICE
    if not path:
        if not ours:
            message = f"{program} uses Volcano's built-in configuration. Pumice's default adds binpack to it."
            findings.append(
                Finding(Severity.NOTE, "SettingDiffers", message, "Give Pumice a --scheduler-conf.")
            )
        return DEFAULT, "its default configuration"
    if ours and path in PRESETS:
        return PRESETS[path].read_text(), f"its configuration {path}"
    if not (mounted := program.mounted(path)):
        message = f"{program} reads {path}, which comes from no ConfigMap."
        findings.append(
            Finding(Severity.UNCHECKED, "Unreadable", message, "Name a copy with --scheduler-conf.")
        )
        return None, ""
    name, key = mounted
    source = f"{key} of the ConfigMap {program.namespace}/{name}"
    text = (await find(client, ConfigMap.api, name, program.namespace) or {}).get("data", {}).get(key)
    if text is None:
        severity = Severity.BLOCKER if ours else Severity.WARNING
        message = f"{program} reads {source}, which does not exist."
        findings.append(Finding(severity, "ConfigurationMissing", message, "Create it."))
    return text, source
