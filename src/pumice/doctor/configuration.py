"""Every problem of a scheduler configuration, and the settings that differ from Volcano's."""

from collections.abc import Callable
from typing import Any

from pumice.api.errors import PumiceError
from pumice.doctor.differences import SETTINGS
from pumice.doctor.findings import Finding, Severity
from pumice.doctor.reading import at
from pumice.scheduler.config import config_document, review_config


def check_configuration(
    text: str | bytes,
    source: str,
    severity: Severity,
    parse: Callable[[str | bytes, str], Any] = config_document,
) -> tuple[list[Finding], Any]:
    """The findings, and the file as it was parsed. By default it must be bare, as for `pumice run`."""
    document = None
    try:
        document = parse(text, source)
        problems = [f"{source}: {mistake.message}" for mistake in review_config(document)[1]]
    except PumiceError as error:
        problems = [str(error)]
    fix = "Remove or correct it: Pumice refuses a configuration that it cannot follow in full."
    findings = [Finding(severity, "ConfigurationRefused", problem, fix) for problem in problems]
    if not problems:
        findings.append(Finding(Severity.OK, "ConfigurationAccepted", f"Pumice accepts {source}."))
    used = [*_actions(document), *at(document, "tiers", "plugins", "name")]
    fix = "None is needed, if that suits you. See docs/compatibility.md."
    for names, difference in SETTINGS.items():
        if name := next((name for name in names if name in used), None):
            findings.append(Finding(Severity.NOTE, "SettingDiffers", f'"{name}" differs: {difference}', fix))
    return findings, document


def _actions(document: Any) -> list[str]:
    names = (name.strip() for text in at(document, "actions") for name in str(text).split(","))
    return [name for name in names if name]
