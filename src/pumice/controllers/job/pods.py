"""The pods that a Job's templates stand for."""

from pumice.api import keys
from pumice.api.meta import Json
from pumice.api.records import BINDING_RECORDS
from pumice.api.volcano.batch import Job, Task, pod_name
from pumice.controllers.children import inherited_annotations, inherited_labels
from pumice.controllers.job.blueprint import Blueprint
from pumice.controllers.job.volumes import with_volumes

# Admission trusts the controller with the records. A pod born out of sync would be replaced for ever.
_NOT_FROM_TEMPLATES = (*BINDING_RECORDS, keys.OUT_OF_SYNC)


def build_pod(job: Job, blueprint: Blueprint, task: Task, index: int, group: str) -> Json:
    """The result shares its deeper parts with the template: replace them, do not change them in place."""
    template = task.template.get("metadata") or {}
    identity = {
        keys.JOB_NAME: job.name,
        keys.QUEUE_NAME: job.spec.queue,
        keys.TASK_SPEC: task.name,
        keys.TASK_INDEX: str(index),
    }
    if keys.JOB_FORWARDING in job.annotations:
        identity[keys.JOB_FORWARDING] = "true"
    labels = {**identity, keys.JOB_NAMESPACE: job.namespace, **inherited_labels(job)}
    if task.partition_policy:
        labels[keys.PARTITION_ID] = str(index // task.partition_policy.partition_size)
    annotations = {
        **identity,
        keys.GROUP_NAME: group,
        keys.JOB_VERSION: str(job.status.version),
        keys.JOB_RETRY_COUNT: str(job.status.retry_count),
        keys.TEMPLATE_UID: f"{job.name}-{task.name}",
        **inherited_annotations(job),
    }
    if task.topology_policy:
        annotations[keys.NUMA_POLICY] = task.topology_policy
    metadata: Json = {
        "name": pod_name(job.name, task.name, index),
        "namespace": job.namespace,
        "labels": (template.get("labels") or {}) | labels,
        "annotations": (template.get("annotations") or {}) | annotations,
        "ownerReferences": [job.as_owner()],
    }
    for key in _NOT_FROM_TEMPLATES:
        metadata["annotations"].pop(key, None)
    pod = {"metadata": metadata, "spec": with_volumes(_pod_spec(job, task), blueprint.volumes)}
    if metadata["annotations"].get(keys.QUEUE_GATE) == "true":
        pod["spec"] = _gated(pod["spec"])
    return blueprint.plugins.prepare(pod, task, index)


def _gated(spec: Json) -> Json:
    gates, ours = spec.get("schedulingGates") or [], {"name": keys.QUEUE_GATE}
    # The API server refuses a gate on a pod that names its node.
    return spec if ours in gates or spec.get("nodeName") else spec | {"schedulingGates": [*gates, ours]}


def _pod_spec(job: Job, task: Task) -> Json:
    spec = dict(task.template.get("spec") or {})
    defaults = {
        "schedulerName": job.spec.scheduler_name,
        "priorityClassName": job.spec.priority_class_name,
        # On the host's network, a pod would otherwise not resolve the names of its peers.
        "dnsPolicy": "ClusterFirstWithHostNet" if spec.get("hostNetwork") else "",
    }
    return spec | {field: value for field, value in defaults.items() if value and not spec.get(field)}
