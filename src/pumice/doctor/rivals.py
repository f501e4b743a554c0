"""Other programs that would decide about the same objects, and who holds the Leases."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from pumice.doctor.findings import Finding, Severity, Tally
from pumice.doctor.programs import Program, Role
from pumice.doctor.reading import checking
from pumice.kube.client import Client
from pumice.kube.leases import Lease
from pumice.kube.listing import find
from pumice.live.election import LEASES, NAMESPACE
from pumice.live.identity import PREFIX

_ELECTED = {Role.SCHEDULER: "scheduler", Role.CONTROLLERS: "controllers"}
_OUTSIDE = "Look for one outside the cluster, as on a managed control plane, and stop it."
_CLASHES = {
    Role.HYPERNODES: (Severity.WARNING, "It and Pumice's discovery would both write HyperNodes."),
    Role.AGENT_SCHEDULER: (
        Severity.WARNING,
        "Pumice does not share out nodes with it, so both may fill one.",
    ),
    Role.ADMISSION: (Severity.NOTE, "Pumice does not need it. Delete its webhooks before you stop it."),
    Role.KOORD_SCHEDULER: (Severity.BLOCKER, "It and Pumice would both place and expire Reservations."),
    Role.KOORD_DESCHEDULER: (Severity.BLOCKER, "It and Pumice would both carry out every PodMigrationJob."),
}

LeaseName = tuple[str, str]
"""Its namespace and name."""


async def check_rivals(
    client: Client, programs: Sequence[Program], writes: Mapping[Role, Tally], complete: bool
) -> list[Finding]:
    """`writes` are the objects that each has written lately. `complete` says that no program was missed."""
    ours = [program for program in programs if program.role is Role.PUMICE]
    running = [program for program in programs if program.running and program.role is not Role.PUMICE]
    findings = [_rival(program, ours) for program in running]
    if complete and not running:
        findings.append(Finding(Severity.OK, "NoRival", "No pod runs Volcano or Koordinator's schedulers."))
    unseen = [role for role in _ELECTED if not any(program.role is role for program in running)]
    for role in unseen:
        if tally := writes.get(role):
            message = f"No pod was found to run {role}, yet it wrote objects in the last minutes."
            fix = f"None, if you have just stopped it. {_OUTSIDE}"
            findings.append(tally.finding(Severity.WARNING, "RivalOutside", message, fix))
    for role in _ELECTED:
        takers = [*_acting_as(role, ours), *(program for program in programs if program.role is role)]
        for lease in dict.fromkeys([lease_of(program, role) for program in takers] or [lease_of(None, role)]):
            with checking(f"the Lease {'/'.join(lease)}", findings):
                findings += [_holder(lease, await _held_by(client, lease), role in unseen)]
    findings += _own_election(ours)
    return findings


def lease_of(program: Program | None, role: Role) -> LeaseName:
    """The one that a program takes to act in a role. Without a program, the default."""
    name = LEASES[_ELECTED[role]]
    if not program:
        return NAMESPACE, name
    # In Pumice the flag names the scheduler's Lease, unless the process runs no scheduler.
    if program.role is role or role is Role.SCHEDULER or "scheduler" not in program.components:
        name = program.flag("leader-elect-resource-name") or name
    namespace = program.flag("lock-object-namespace") or program.flag("leader-elect-resource-namespace")
    return namespace or NAMESPACE, name


def _acting_as(role: Role, ours: Sequence[Program]) -> list[Program]:
    return [program for program in ours if _ELECTED[role] in program.components]


def _rival(program: Program, ours: Sequence[Program]) -> Finding:
    start = f"{program.role} runs as {program}"
    if program.kind != "Deployment":
        stop = "Stop it, and whatever would start it again."
    elif program.replicas:
        stop = f"kubectl -n {program.namespace} scale deployment {program.name} --replicas=0"
    else:
        stop = f"It is scaled to 0: wait until {', '.join(program.pods)} has gone."
    if program.role in _CLASHES:
        severity, clash = _CLASHES[program.role]
        return Finding(severity, "RivalRunning", f"{start}. {clash}", stop)
    if not program.elects:
        message = f"{start}, and elects no leader. No Lease keeps it and Pumice from both acting."
        return Finding(Severity.BLOCKER, "RivalNotElecting", message, stop)
    lease = lease_of(program, program.role)
    taken = {own.elects and lease_of(own, program.role) for own in _acting_as(program.role, ours)}
    if (taken or {lease_of(None, program.role)}) == {lease}:
        message = f"{start}, and elects a leader on the Lease {'/'.join(lease)}. Only its holder acts."
        return Finding(Severity.WARNING, "RivalElecting", message, stop)
    message = f"{start}, and elects on the Lease {'/'.join(lease)}, which Pumice is not set to take."
    fix = f"Give Pumice the same --leader-elect flags, or else: {stop}"
    return Finding(Severity.BLOCKER, "RivalOnOtherLease", message, fix)


async def _held_by(client: Client, lease: LeaseName) -> str:
    spec = (await find(client, Lease.api, lease[1], lease[0]) or {}).get("spec", {})
    renewed = datetime.fromisoformat(spec["renewTime"]).timestamp() if spec.get("renewTime") else 0
    return (
        spec.get("holderIdentity", "") if time.time() < renewed + spec.get("leaseDurationSeconds", 0) else ""
    )


def _holder(lease: LeaseName, holder: str, unseen: bool) -> Finding:
    start = f"The Lease {'/'.join(lease)} is"
    if not holder:
        return Finding(Severity.OK, "LeaseFree", f"{start} free.")
    if holder.startswith(PREFIX):
        return Finding(Severity.OK, "LeaseOurs", f"{start} held by Pumice, as {holder}.")
    message = f"{start} held by {holder}, which is not Pumice. Pumice stands by until that stops."
    fix = f"No pod was found to run Volcano. {_OUTSIDE}" if unseen else "Scale Volcano down."
    return Finding(Severity.WARNING, "LeaseTaken", message, fix)


def _own_election(ours: Sequence[Program]) -> Iterator[Finding]:
    for program in ours:
        if program.replicas > 1 and not program.elects:
            message = f"Pumice's {program} has {program.replicas} replicas and elects no leader."
            yield Finding(Severity.BLOCKER, "ReplicasNotElecting", message, "Remove --leader-elect=false.")
