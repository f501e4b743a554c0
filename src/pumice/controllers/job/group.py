"""A Job's PodGroup."""

from collections.abc import Mapping, Sequence

import msgspec

from pumice.api import keys
from pumice.api.effects import Create, Patch
from pumice.api.kubernetes.pod import PodSpec
from pumice.api.kubernetes.quotas import quota_usage
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.api.nesting import shallow
from pumice.api.patches import as_json, merge_patch, without_nulls
from pumice.api.quantity import Resources, add, format_resources
from pumice.api.volcano.batch import Job, JobSpec, Task
from pumice.api.volcano.scheduling import PodGroup, PodGroupSpec, PriorityClass, SubGroupPolicy

_NOT_COPIED = (
    keys.PROBLEM,
    keys.EVICTED,
    keys.EVICTION_COUNTS,
    keys.COOLDOWN_WARNINGS,
    keys.MAX_COOLDOWN_TIMES,  # A copy would keep the cap after it is taken off the Job.
    keys.LAST_APPLIED,
)
_FOLLOW_THE_JOB = ("minMember", "minTaskMember", "minResources", "priorityClassName", "subGroupPolicy")


def group_name(job: Job) -> str:
    return f"{job.name}-{job.uid}"


def group_spec(spec: JobSpec, tasks: Sequence[Task], classes: Mapping[str, PriorityClass]) -> PodGroupSpec:
    """Raises ValueError if a template cannot be read."""
    return PodGroupSpec(
        min_member=spec.min_available,
        min_task_member={task.name: task.minimum for task in tasks},
        min_resources=dict(format_resources(_min_resources(spec, tasks, classes))),
        queue=spec.queue,
        priority_class_name=spec.priority_class_name,
        network_topology=spec.network_topology,
        sub_group_policy=tuple(
            SubGroupPolicy(
                name=task.name,
                label_selector=LabelSelector({keys.TASK_SPEC: task.name}),
                match_label_keys=(keys.PARTITION_ID,),
                sub_group_size=partitions.partition_size,
                min_sub_groups=partitions.min_partitions,
                network_topology=partitions.network_topology,
            )
            for task in tasks
            if (partitions := task.partition_policy)
        ),
    )


def outdated(group: PodGroup, job: Job) -> bool:
    """It was made for an earlier attempt. Volcano's groups do not say, until `update_group` has run."""
    return group.annotations.get(keys.JOB_VERSION) not in (None, str(job.status.version))


def create_group(job: Job, spec: PodGroupSpec) -> Create:
    metadata = {
        "name": group_name(job),
        "namespace": job.namespace,
        "labels": {key: value for key, value in job.labels.items() if key not in _NOT_COPIED},
        "annotations": {key: value for key, value in job.annotations.items() if key not in _NOT_COPIED}
        | {keys.JOB_VERSION: str(job.status.version)},
        "ownerReferences": [job.as_owner()],
    }
    return Create(PodGroup, {"metadata": metadata, "spec": as_json(spec)})


def update_group(group: PodGroup, job: Job, spec: PodGroupSpec) -> Patch | None:
    """Carry an edit of the Job over. An admitted gang stays in the queue that admitted it."""
    if keys.JOB_VERSION not in group.annotations:
        version = {keys.JOB_VERSION: str(job.status.version)}
        return Patch(group, {"metadata": {"annotations": version}}, guarded=True)
    if group.spec == spec:
        return None
    fields = _FOLLOW_THE_JOB if group.admitted else (*_FOLLOW_THE_JOB, "queue")
    changes = merge_patch(as_json(group.spec), as_json(spec))
    changes = {field: value for field, value in changes.items() if field in fields}
    return Patch(group, {"spec": changes}, guarded=True) if changes else None


def _min_resources(spec: JobSpec, tasks: Sequence[Task], classes: Mapping[str, PriorityClass]) -> Resources:
    """What the `minAvailable` pods that start first will use."""
    priority, usage = {}, {}
    for task in tasks:
        try:
            pod = msgspec.convert(without_nulls(shallow(task.template).get("spec") or {}), PodSpec)
            usage[task.name] = quota_usage(pod)
        except ValueError as error:
            raise ValueError(f"template of task {task.name}: {error}") from None
        found = classes.get(pod.priority_class_name or spec.priority_class_name)
        priority[task.name] = found.value if found else 0

    ranked = sorted(tasks, key=lambda task: -priority[task.name])
    if spec.min_available < sum(task.minimum for task in tasks):
        offers = [(task, task.replicas) for task in ranked]
    else:
        offers = [(task, task.minimum) for task in ranked]
        offers += [(task, task.replicas - task.minimum) for task in ranked]
    total: Resources = {}
    wanted = spec.min_available
    for task, offered in offers:
        taken = min(offered, wanted)
        add(total, usage[task.name], taken)
        wanted -= taken
    return total
