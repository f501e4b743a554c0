"""Why a Job cannot be run as it is written. On Volcano's CRDs, nothing has refused it before."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from pumice.api import keys
from pumice.api.indexes import MOST_PODS
from pumice.api.kubernetes.names import is_subdomain
from pumice.api.meta import Json
from pumice.api.mistakes import FieldPath, Mistake, located
from pumice.api.quantity import parse_quantity
from pumice.api.times import parse_duration
from pumice.api.volcano import refusals
from pumice.api.volcano.batch import Job, JobSpec, JobVolume, Policy, Task, pod_name
from pumice.api.volcano.scheduling import NetworkTopology

_TASKS = ("spec", "tasks")


def mistakes(job: Job, spec: JobSpec, tasks: Sequence[Task]) -> Iterator[Mistake]:
    """`spec` has its defaults. The bounds of single fields are left to the CRD's schema."""
    replicas = sum(task.replicas for task in tasks)
    if not tasks:
        yield Mistake(_TASKS, refusals.NO_TASKS)
    if replicas > MOST_PODS:
        yield Mistake(_TASKS, refusals.TOO_MANY_PODS.format(f"{replicas:,}"))
    last = {task.name: position for position, task in enumerate(tasks)}
    for name in _repeated(task.name for task in tasks):
        yield Mistake((*_TASKS, last[str(name)], "name"), refusals.DUPLICATE_TASK.format(name))
    for position, task in enumerate(tasks):
        yield from _in_task(job, task, (*_TASKS, position))
    if spec.min_available > replicas:
        yield Mistake(("spec", "minAvailable"), refusals.JOB_MINIMUM)
    if spec.queue == keys.ROOT_QUEUE:
        yield Mistake(("spec", "queue"), refusals.ROOT_QUEUE)
    yield from located(("spec", "networkTopology"), topology_mistakes(spec.network_topology))
    yield from _in_policies(spec.policies, "spec.policies", ("spec", "policies"))
    yield from _in_volumes(spec.volumes())
    yield from _in_dependencies(tasks)


def _repeated(values: Iterable[Hashable]) -> list[Hashable]:
    return [value for value, count in Counter(values).items() if count > 1]


def _in_task(job: Job, task: Task, path: FieldPath) -> Iterator[Mistake]:
    if task.replicas < 0:
        yield Mistake((*path, "replicas"), f"task {task.name}: replicas cannot be negative")
    elif task.minimum > task.replicas:
        yield Mistake((*path, "minAvailable"), refusals.TASK_MINIMUM.format(task.name))
    if len(last := pod_name(job.name, task.name, max(task.replicas - 1, 0))) > refusals.LONGEST_NAME:
        yield Mistake((*path, "name"), refusals.LONG_NAME.format(last))
    if partitions := task.partition_policy:
        place = (*path, "partitionPolicy")
        if task.replicas != partitions.total_partitions * partitions.partition_size:
            yield Mistake(place, refusals.PARTITION_REPLICAS.format(task.name))
        if partitions.min_partitions * partitions.partition_size not in (0, task.minimum):
            yield Mistake(place, refusals.PARTITION_MINIMUM.format(task.name))
        yield from located((*place, "networkTopology"), topology_mistakes(partitions.network_topology))
    if task.topology_policy not in ("", "none"):
        pod = task.template.get("spec") or {}
        if not all(
            map(_has_whole_cpus, [*(pod.get("containers") or ()), *(pod.get("initContainers") or ())])
        ):
            yield Mistake((*path, "topologyPolicy"), refusals.FRACTIONAL_CPU.format(task.name))
    yield from _in_policies(task.policies, f"task {task.name}: policies", (*path, "policies"))


def _has_whole_cpus(container: Json) -> bool:
    resources = container.get("resources") or {}
    amounts = (resources.get("limits") or {}) | (resources.get("requests") or {})
    millicores = parse_quantity(amounts.get("cpu", 0), 1000)
    return millicores > 0 and millicores % 1000 == 0


def topology_mistakes(topology: NetworkTopology | None) -> Iterator[str]:
    if topology and topology.highest_tier_allowed is not None and topology.highest_tier_name:
        yield refusals.TWO_TIERS


def _in_policies(policies: Sequence[Policy], where: str, path: FieldPath) -> Iterator[Mistake]:
    for position, policy in enumerate(policies):
        for field, message in _in_policy(policy):
            yield Mistake((*path, position, field), f"{where}[{position}]: {message}")
    events = [event for policy in policies for event in dict.fromkeys(policy.all_events)]
    for event in _repeated(events):
        yield Mistake(path, f"{where}: {refusals.DUPLICATE_EVENT.format(event)}")
    for code in _repeated(policy.exit_code for policy in policies if policy.exit_code):
        yield Mistake(path, f"{where}: {refusals.DUPLICATE_CODE} {code}")
    if "*" in events and len(set(events)) > 1:
        yield Mistake(path, f"{where}: {refusals.CROWDED_STAR}")


def _in_policy(policy: Policy) -> Iterator[tuple[str, str]]:
    """Each mistake with the field that it is in."""
    if policy.all_events and policy.exit_code is not None:
        yield "exitCode", refusals.EVENT_AND_CODE
    if not policy.all_events and policy.exit_code is None:
        yield "event", refusals.NO_TRIGGER
    if policy.exit_code == 0:
        yield "exitCode", refusals.ZERO_CODE
    if any(event not in refusals.EVENTS for event in policy.all_events):
        yield "event" if policy.event else "events", refusals.BAD_EVENT
    if policy.action not in refusals.ACTIONS:
        yield "action", refusals.BAD_ACTION
    try:
        parse_duration(policy.timeout or "0")
    except ValueError as error:
        yield "timeout", f"invalid policy timeout: {error}"


def _in_volumes(volumes: Sequence[JobVolume]) -> Iterator[Mistake]:
    for mount in _repeated(volume.mount_path for volume in volumes):
        yield Mistake(("spec", "volumes"), refusals.DUPLICATE_MOUNT.format(mount))
    for position, volume in enumerate(volumes):
        name, path = volume.volume_claim_name, ("spec", "volumes", position, "volumeClaimName")
        if not name:
            yield Mistake(path, refusals.NO_CLAIM.format(volume.mount_path))
        elif volume.volume_claim is not None and not re.search(refusals.GENERATED_CLAIM, name):
            yield Mistake(path, refusals.TWO_CLAIMS.format(volume.mount_path))
        elif not is_subdomain(name):
            yield Mistake(path, refusals.BAD_CLAIM.format(name))


def _in_dependencies(tasks: Sequence[Task]) -> Iterator[Mistake]:
    needs = {task.name: task.depends_on.name if task.depends_on else () for task in tasks}
    paths = {task.name: (*_TASKS, position, "dependsOn") for position, task in enumerate(tasks)}
    for name, others in needs.items():
        if unknown := [other for other in others if other not in needs]:
            yield Mistake(paths[name], f"{refusals.UNKNOWN_DEPENDENCY.format(name)}: {', '.join(unknown)}")
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        message = f"dependsOn has a cycle, so the tasks are not a directed acyclic graph (DAG): {cycle}"
        yield Mistake(paths[error.args[1][0]], message)
