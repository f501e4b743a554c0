"""Asks the API server whether an account may do all that Pumice does. An access review stores nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from pumice.api.kubernetes.untyped import SERVICE_ACCOUNTS
from pumice.api.meta import Api, Json
from pumice.api.permissions import PERMISSIONS, Permission
from pumice.doctor.findings import Finding, Severity
from pumice.doctor.programs import Program, Role
from pumice.doctor.reading import checking
from pumice.doctor.rivals import lease_of
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.listing import find

_REVIEW, _OWN_REVIEW = (
    Api("authorization.k8s.io/v1", kind, f"{kind.lower()}s", namespaced=False)
    for kind in ("SubjectAccessReview", "SelfSubjectAccessReview")
)
_AT_ONCE = 16


async def check_permissions(client: Client, account: str, program: Program | None) -> list[Finding]:
    """`account` is NAMESPACE/NAME, or empty for the current user. Pumice's flags say what it needs."""
    findings: list[Finding] = []
    namespace, _, name = account.partition("/")
    who = f"The ServiceAccount {account}" if account else "The current user"
    fix = "Bind it to the roles of Pumice's chart: see docs/deploy.md."
    subject: Json = {}
    if account:
        groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated"]
        subject = {"user": f"system:serviceaccount:{namespace}:{name}", "groups": groups}
        with checking(f"the ServiceAccount {account}", findings):
            if not await find(client, SERVICE_ACCOUNTS, name, namespace):
                message = f"{who} does not exist."
                findings.append(Finding(Severity.BLOCKER, "AccountMissing", message, "Create it."))
    else:
        fix = "If Pumice will run as another, name it with --service-account. Otherwise see docs/deploy.md."
    with checking(f"the permissions of {account or 'the current user'}", findings):
        denied = await _denied(client, subject, _needed(program), program)
        for (optional, why), permissions in denied.items():
            actions = "; ".join(
                f"{', '.join(verbs)} {_spelt(permission, program)}"
                for permission, verbs in permissions.items()
            )
            severity = Severity.WARNING if optional else Severity.BLOCKER
            findings.append(Finding(severity, "PermissionMissing", f"{who} may not {actions}. ({why}.)", fix))
        if not denied:
            findings.append(Finding(Severity.OK, "Permitted", f"{who} may do all that Pumice does."))
    return findings


def _needed(program: Program | None) -> list[Permission]:
    return [
        permission
        for permission in PERMISSIONS
        if not program
        or (
            program.components & set(permission.components)
            and (program.elects or permission.scope == "cluster")
        )
    ]


def _place(permission: Permission, program: Program | None) -> tuple[str, str]:
    """The namespace and the name that it is needed on, if not on all."""
    if permission.scope == "cluster":
        return "", ""
    namespace, name = lease_of(
        program, Role.SCHEDULER if "scheduler" in permission.components else Role.CONTROLLERS
    )
    return namespace, name if permission.names else ""


def _spelt(permission: Permission, program: Program | None) -> str:
    plural, slash, subresource = permission.resource.partition("/")
    namespace, name = _place(permission, program)
    resource = f"{plural}.{permission.group}".rstrip(".") + slash + subresource
    return " ".join(filter(None, (resource, name, namespace and f"in {namespace}")))


async def _denied(
    client: Client, subject: Json, needed: Collection[Permission], program: Program | None
) -> dict[tuple[bool, str], dict[Permission, list[str]]]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def allowed(permission: Permission, verb: str) -> bool | ApiError:
        resource, _, subresource = permission.resource.partition("/")
        namespace, name = _place(permission, program)
        asked = {"group": permission.group, "resource": resource, "subresource": subresource, "verb": verb}
        spec = subject | {"resourceAttributes": asked | {"namespace": namespace, "name": name}}
        try:
            async with turns:
                review = await client.create(
                    _REVIEW if subject else _OWN_REVIEW, {"metadata": {}, "spec": spec}
                )
        except ApiError as error:
            return error
        return bool(review["status"]["allowed"])

    questions = [(permission, verb) for permission in needed for verb in permission.verbs]
    denied = defaultdict[tuple[bool, str], dict[Permission, list[str]]](dict)
    answers = await asyncio.gather(*(allowed(*question) for question in questions))
    for (permission, verb), answer in zip(questions, answers, strict=True):
        if isinstance(answer, ApiError):
            raise answer
        if not answer:
            denied[permission.optional, permission.why].setdefault(permission, []).append(verb)
    return denied
