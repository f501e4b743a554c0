"""Why a Job cannot be run as it is written. On Volcano's CRDs, nothing has refused it before."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from pumice.api import keys, refusals
from pumice.api.batch import Job, JobSpec, JobVolume, Policy, Task, pod_name
from pumice.api.indexes import MOST_PODS
from pumice.api.meta import Json
from pumice.api.quantity import parse_quantity
from pumice.api.scheduling import NetworkTopology
from pumice.api.times import parse_duration

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_LABEL}(\.{_LABEL})*")


def mistakes(job: Job, spec: JobSpec, tasks: Sequence[Task]) -> Iterator[str]:
    """`spec` has its defaults. The bounds of single fields are left to the CRD's schema."""
    replicas = sum(task.replicas for task in tasks)
    if not tasks:
        yield refusals.NO_TASKS
    if replicas > MOST_PODS:
        yield refusals.TOO_MANY_PODS.format(f"{replicas:,}")
    yield from map(refusals.DUPLICATE_TASK.format, _repeated(task.name for task in tasks))
    for task in tasks:
        yield from _in_task(job, task)
    if spec.min_available > replicas:
        yield refusals.JOB_MINIMUM
    if spec.queue == keys.ROOT_QUEUE:
        yield refusals.ROOT_QUEUE
    yield from _in_topology(spec.network_topology)
    yield from _in_policies(spec.policies, "spec.policies")
    yield from _in_volumes(spec.volumes())
    yield from _in_dependencies(tasks)


def _repeated(values: Iterable[Hashable]) -> list[Hashable]:
    return [value for value, count in Counter(values).items() if count > 1]


def _in_task(job: Job, task: Task) -> Iterator[str]:
    if task.replicas < 0:
        yield f"task {task.name}: replicas cannot be negative"
    elif task.minimum > task.replicas:
        yield refusals.TASK_MINIMUM.format(task.name)
    if len(last := pod_name(job.name, task.name, max(task.replicas - 1, 0))) > refusals.LONGEST_NAME:
        yield refusals.LONG_NAME.format(last)
    if partitions := task.partition_policy:
        if task.replicas != partitions.total_partitions * partitions.partition_size:
            yield refusals.PARTITION_REPLICAS.format(task.name)
        if partitions.min_partitions * partitions.partition_size not in (0, task.minimum):
            yield refusals.PARTITION_MINIMUM.format(task.name)
        yield from _in_topology(partitions.network_topology)
    if task.topology_policy not in ("", "none"):
        pod = task.template.get("spec") or {}
        if not all(
            map(_has_whole_cpus, [*(pod.get("containers") or ()), *(pod.get("initContainers") or ())])
        ):
            yield refusals.FRACTIONAL_CPU.format(task.name)
    yield from _in_policies(task.policies, f"task {task.name}: policies")


def _has_whole_cpus(container: Json) -> bool:
    resources = container.get("resources") or {}
    amounts = (resources.get("limits") or {}) | (resources.get("requests") or {})
    millicores = parse_quantity(amounts.get("cpu", 0), 1000)
    return millicores > 0 and millicores % 1000 == 0


def _in_topology(topology: NetworkTopology | None) -> Iterator[str]:
    if topology and topology.highest_tier_allowed is not None and topology.highest_tier_name:
        yield refusals.TWO_TIERS


def _in_policies(policies: Sequence[Policy], where: str) -> Iterator[str]:
    for position, policy in enumerate(policies):
        yield from (f"{where}[{position}]: {mistake}" for mistake in _in_policy(policy))
    events = [event for policy in policies for event in dict.fromkeys(policy.all_events)]
    for event in _repeated(events):
        yield f"{where}: {refusals.DUPLICATE_EVENT.format(event)}"
    for code in _repeated(policy.exit_code for policy in policies if policy.exit_code):
        yield f"{where}: {refusals.DUPLICATE_CODE} {code}"
    if "*" in events and len(set(events)) > 1:
        yield f"{where}: {refusals.CROWDED_STAR}"


def _in_policy(policy: Policy) -> Iterator[str]:
    if policy.all_events and policy.exit_code is not None:
        yield refusals.EVENT_AND_CODE
    if not policy.all_events and policy.exit_code is None:
        yield refusals.NO_TRIGGER
    if policy.exit_code == 0:
        yield refusals.ZERO_CODE
    if any(event not in refusals.EVENTS for event in policy.all_events):
        yield refusals.BAD_EVENT
    if policy.action not in refusals.ACTIONS:
        yield refusals.BAD_ACTION
    try:
        parse_duration(policy.timeout or "0")
    except ValueError as error:
        yield f"invalid policy timeout: {error}"


def _in_volumes(volumes: Sequence[JobVolume]) -> Iterator[str]:
    yield from map(refusals.DUPLICATE_MOUNT.format, _repeated(volume.mount_path for volume in volumes))
    for volume in volumes:
        name = volume.volume_claim_name
        if not name:
            yield refusals.NO_CLAIM.format(volume.mount_path)
        elif volume.volume_claim is not None and not re.search(refusals.GENERATED_CLAIM, name):
            yield refusals.TWO_CLAIMS.format(volume.mount_path)
        elif not _SUBDOMAIN.fullmatch(name):
            yield refusals.BAD_CLAIM.format(name)


def _in_dependencies(tasks: Sequence[Task]) -> Iterator[str]:
    needs = {task.name: task.depends_on.name if task.depends_on else () for task in tasks}
    for name, others in needs.items():
        if unknown := [other for other in others if other not in needs]:
            yield f"{refusals.UNKNOWN_DEPENDENCY.format(name)}: {', '.join(unknown)}"
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        yield f"dependsOn has a cycle, so the tasks are not a directed acyclic graph (DAG): {cycle}"
