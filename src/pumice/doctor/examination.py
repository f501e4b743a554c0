"""Runs every check."""

import asyncio
from pathlib import Path

from pumice.api import keys
from pumice.api.files import read_file
from pumice.core import Options, build_core
from pumice.doctor.configuration import check_configuration
from pumice.doctor.definitions import check_definitions, check_version
from pumice.doctor.findings import Finding, Report, Section, Severity
from pumice.doctor.permissions import check_permissions
from pumice.doctor.programs import Program, Role, find_deployments
from pumice.doctor.reading import checking
from pumice.doctor.rivals import check_rivals
from pumice.doctor.settings import JudgeFlag, check_flags, check_mounted
from pumice.doctor.survey import Survey
from pumice.doctor.webhooks import check_webhooks
from pumice.inputs.configuration import scheduler_document
from pumice.kube.client import Client
from pumice.scheduler.config import LARGEST_FILE, locate_config


async def examine(client: Client, judge_flag: JudgeFlag, account: str, file: Path | None) -> Report:
    """`account` and `file` take the place of those of the Deployments."""
    text = read_file(locate_config(file), LARGEST_FILE) if file else None
    version = await check_version(client)
    apis = [kind.api for kind in build_core(Options())[0].kinds]

    unread: list[Finding] = []
    programs: list[Program] = []
    with checking("the Deployments", unread):
        programs += await find_deployments(client)
    survey = Survey(client)
    definitions, webhooks, _ = await asyncio.gather(
        check_definitions(client, apis), check_webhooks(client, apis), survey.take(apis, programs)
    )
    rivals = await check_rivals(client, programs, survey.writes, survey.saw_pods and not unread)

    ours = [program for program in programs if program.role is Role.PUMICE]
    permissions = [] if ours else await check_permissions(client, account, None)
    for program in ours:
        own = f"{program.namespace}/{program.service_account}"
        permissions += await check_permissions(client, account or own, program)

    if text is None:
        settings, configuration = await check_mounted(client, programs)
    else:
        settings, configuration = check_configuration(text, str(file), Severity.BLOCKER, scheduler_document)
    schedulers = ours or [program for program in programs if program.role is Role.SCHEDULER]
    names = {name for program in schedulers for name in program.scheduler_names} or {keys.DEFAULT_SCHEDULER}

    sections = [
        Section.of("apis", version + definitions),
        Section.of("permissions", permissions),
        Section.of("schedulers", unread + rivals),
        Section.of("webhooks", webhooks),
        Section.of("configuration", settings + check_flags(programs, judge_flag)),
        Section.of("objects", survey.findings(names, configuration)),
    ]
    return Report(server=client.server, sections=sections)
