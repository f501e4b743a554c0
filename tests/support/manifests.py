"""Builders of manifests. Keywords that a builder does not name go into the spec, in the API's spelling."""

from pumice.api import keys

SCHEDULING = "scheduling.volcano.sh/v1beta1"


def resources(cpu=None, memory=None, gpu=None, extra=None):
    named = {"cpu": cpu, "memory": memory, keys.GPU: gpu or None, **(extra or {})}
    return {name: str(amount) for name, amount in named.items() if amount is not None}


def node(name, *, cpu=64, memory="512Gi", gpu=0, pods=110, extra=None, labels=None, taints=(), **spec):
    """A taint is a dict, or `key=value:Effect`. `extra` holds further resources."""
    allocatable = resources(cpu, memory, gpu, {"pods": pods, **(extra or {})})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": {"taints": [_taint(taint) for taint in taints], **spec},
        "status": {
            "capacity": allocatable,
            "allocatable": allocatable,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def _taint(taint):
    if isinstance(taint, dict):
        return taint
    pair, _, effect = taint.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect or "NoSchedule"}


def queue(name, *, weight=1, **spec):
    return {
        "apiVersion": SCHEDULING,
        "kind": "Queue",
        "metadata": {"name": name},
        "spec": {"weight": weight, **spec},
    }


def priority_class(name, value, **fields):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
        **fields,
    }


def template(
    *,
    cpu=1,
    memory=None,
    gpu=0,
    extra=None,
    runs_for=None,
    exit_code=None,
    starts_after=None,
    stops_after=None,
    labels=None,
    annotations=None,
    spec=None,
    **more_spec,
):
    """A pod template. With `cpu=None` and nothing else, it requests nothing."""
    behaviour = {
        keys.RUN_FOR: runs_for,
        keys.EXIT_CODE: exit_code,
        keys.START_AFTER: starts_after,
        keys.STOP_AFTER: stops_after,
    }
    notes = {key: str(value) for key, value in behaviour.items() if value is not None}
    amounts = {"requests": resources(cpu, memory, gpu, extra), "limits": resources(gpu=gpu, extra=extra)}
    return {
        "metadata": {"labels": dict(labels or {}), "annotations": {**notes, **(annotations or {})}},
        "spec": {
            "restartPolicy": "Never",
            "containers": [{"name": "main", "image": "trainer", "resources": amounts}],
            **(spec or {}),
            **more_spec,
        },
    }


def pod(name, *, namespace="default", group=None, role=None, queue=None, node=None, **options):
    """Takes the options of `template`. With `node`, it is bound already."""
    made = template(**options)
    notes = {keys.GROUP_NAME: group, keys.TASK_SPEC: role, keys.QUEUE_ANNOTATION: queue}
    made["metadata"]["annotations"].update({key: value for key, value in notes.items() if value})
    made["metadata"].update(name=name, namespace=namespace)
    made["spec"].setdefault("schedulerName", keys.DEFAULT_SCHEDULER)
    if node:
        made["spec"]["nodeName"] = node
    return {"apiVersion": "v1", "kind": "Pod", **made}


def pod_group(name, min_member, *, namespace="default", queue="default", **spec):
    return {
        "apiVersion": SCHEDULING,
        "kind": "PodGroup",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"minMember": min_member, "queue": queue, **spec},
    }


def task(name="worker", pods=1, *, min_available=None, task_spec=None, **options):
    """Takes the options of `template`. `task_spec` holds further fields of the task, such as `policies`."""
    return {
        "name": name,
        "replicas": pods,
        "template": template(**options),
        **_given(minAvailable=min_available),
        **(task_spec or {}),
    }


def job(name, tasks, *, namespace="default", min_available=None, queue=None, priority_class=None, **spec):
    return {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "tasks": list(tasks),
            **_given(minAvailable=min_available, queue=queue, priorityClassName=priority_class),
            **spec,
        },
    }


def cronjob(name, schedule, tasks, *, namespace="default", job_spec=None, **spec):
    return {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "CronJob",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"schedule": schedule, "jobTemplate": {"spec": {"tasks": tasks, **(job_spec or {})}}, **spec},
    }


def _given(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def reservation(name, *, owners=None, node=None, annotations=None, reservation_spec=None, **options):
    """Takes the options of `template`. Unless `owners` says, pods labelled `owns: <name>` own it."""
    made = template(**options)
    made["spec"] |= {"schedulerName": keys.DEFAULT_SCHEDULER, **_given(nodeName=node)}
    owners = owners or [{"labelSelector": {"matchLabels": {"owns": name}}}]
    return {
        "apiVersion": "scheduling.koordinator.sh/v1alpha1",
        "kind": "Reservation",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {"template": made, "owners": owners, **(reservation_spec or {})},
    }


def hypernode(name, tier=1, *, nodes=(), children=(), pattern=None, labels=None, members=(), tier_name=None):
    """Its members are `nodes` and `children` by name, and the nodes that `pattern` or `labels` select."""
    selectors = [{"exactMatch": {"name": each}} for each in nodes]
    selectors += [{"regexMatch": {"pattern": pattern}}] if pattern is not None else []
    selectors += [{"labelMatch": {"matchLabels": labels}}] if labels is not None else []
    listed = [{"type": "Node", "selector": selector} for selector in selectors]
    listed += [{"type": "HyperNode", "selector": {"exactMatch": {"name": each}}} for each in children]
    return {
        "apiVersion": "topology.volcano.sh/v1alpha1",
        "kind": "HyperNode",
        "metadata": {"name": name},
        "spec": {"tier": tier, "members": [*listed, *members], **_given(tierName=tier_name)},
    }
