"""Other programs that would decide about the same objects, and who holds the Leases."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from pumice.api import keys
from pumice.api.meta import Api
from pumice.doctor.findings import Finding, Severity, Tally
from pumice.doctor.programs import Program, Role
from pumice.doctor.reading import checking, find
from pumice.kube.client import Client

_LEASE = Api("coordination.k8s.io/v1", "Lease", "leases")
_NAMESPACE = "volcano-system"
_CONTROLLERS_LEASE = "vc-controller-manager"
_OURS = "pumice_"
_ELECTED = (Role.SCHEDULER, Role.CONTROLLERS)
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

Lease = tuple[str, str]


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
        takers = [program for program in programs if program.role in (role, Role.PUMICE)]
        for lease in dict.fromkeys([lease_of(program, role) for program in takers] or [lease_of(None, role)]):
            with checking(f"the Lease {'/'.join(lease)}", findings):
                findings += [_holder(lease, await _held_by(client, lease), role in unseen)]
    findings += _own_election(ours)
    return findings


def lease_of(program: Program | None, role: Role) -> Lease:
    """The one that a program takes to act in a role. Without a program, the default."""
    name = _CONTROLLERS_LEASE if role is Role.CONTROLLERS else keys.DEFAULT_SCHEDULER
    if not program:
        return _NAMESPACE, name
    if role is Role.SCHEDULER and program.role is Role.PUMICE and len(program.scheduler_names) == 1:
        name = program.scheduler_names[0]
    if program.role is role or role is Role.SCHEDULER:
        name = program.flag("leader-elect-resource-name", name)
    namespace = program.flag("lock-object-namespace") or program.flag("leader-elect-resource-namespace")
    return namespace or _NAMESPACE, name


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
    taken = [own.elects and lease_of(own, program.role) for own in ours] or [lease_of(None, program.role)]
    if all(other == lease for other in taken):
        message = f"{start}, and elects a leader on the Lease {'/'.join(lease)}. Only its holder acts."
        return Finding(Severity.WARNING, "RivalElecting", message, stop)
    message = f"{start}, and elects on the Lease {'/'.join(lease)}, which Pumice is not set to take."
    fix = f"Give Pumice the same --leader-elect flags, or else: {stop}"
    return Finding(Severity.BLOCKER, "RivalOnOtherLease", message, fix)


async def _held_by(client: Client, lease: Lease) -> str:
    spec = (await find(client, _LEASE, lease[1], lease[0]) or {}).get("spec", {})
    renewed = datetime.fromisoformat(spec["renewTime"]).timestamp() if spec.get("renewTime") else 0
    return (
        spec.get("holderIdentity", "") if time.time() < renewed + spec.get("leaseDurationSeconds", 0) else ""
    )


def _holder(lease: Lease, holder: str, unseen: bool) -> Finding:
    start = f"The Lease {'/'.join(lease)} is"
    if not holder:
        return Finding(Severity.OK, "LeaseFree", f"{start} free.")
    if holder.startswith(_OURS):
        return Finding(Severity.OK, "LeaseOurs", f"{start} held by Pumice, as {holder}.")
    message = f"{start} held by {holder}, which is not Pumice. Pumice stands by until that stops."
    fix = f"No pod was found to run Volcano. {_OUTSIDE}" if unseen else "Scale Volcano down."
    return Finding(Severity.WARNING, "LeaseTaken", message, fix)


def _own_election(ours: Sequence[Program]) -> Iterator[Finding]:
    for program in ours:
        if program.replicas > 1 and not program.elects:
            message = f"Pumice's {program} has {program.replicas} replicas and elects no leader."
            yield Finding(Severity.BLOCKER, "ReplicasNotElecting", message, "Remove --leader-elect=false.")
