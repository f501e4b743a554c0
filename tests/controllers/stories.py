"""What the stories about a Job's policies and Commands have in common."""

from pumice.api import keys
from pumice.api.effects import Create
from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.batch import Job


def on(event, action, timeout=None):
    """A policy. A number is an exit code."""
    cause = {"exitCode": event} if isinstance(event, int) else {"event": event}
    return {**cause, "action": action, **({"timeout": timeout} if timeout else {})}


def start(cluster, *policies, pods=3, tasks=None, spec=None, **options):
    """A Job named train, five seconds after it was submitted."""
    cluster.add_nodes(2)
    job_spec = {"policies": list(policies), **(spec or {})}
    job = cluster.submit("train", pods, tasks=tasks, job_spec=job_spec, **options)
    cluster.advance(5)
    return job


def pod(cluster, which):
    """By the index of a worker, or as `task-index`."""
    return cluster.get(Pod, f"train-worker-{which}" if isinstance(which, int) else f"train-{which}")


def end(cluster, which, code):
    state = {"terminated": {"exitCode": code}}
    statuses = [{"name": "main", "ready": False, "restartCount": 0, "state": state}]
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": statuses}
    cluster.patch(pod(cluster, which), {"status": status})


def crash_loop(cluster, which, restarts):
    statuses = [{"name": "main", "restartCount": restarts}]
    cluster.patch(pod(cluster, which), {"status": {"containerStatuses": statuses}})


def annotate(cluster, which, key, value):
    cluster.patch(pod(cluster, which), {"metadata": {"annotations": {key: value}}})


def unstick(cluster, *which):
    for each in which:
        annotate(cluster, each, keys.START_AFTER, "0s")


def cordon(cluster, closed=True):
    for node in cluster.list("Node"):
        cluster.patch(node, {"spec": {"unschedulable": closed}})


def command(cluster, action, name="train"):
    target = {"apiVersion": Job.api.api_version, "kind": "Job", "name": name, "uid": ""}
    manifest = {"apiVersion": "bus.volcano.sh/v1alpha1", "kind": "Command", "action": action}
    return cluster.apply({**manifest, "metadata": {"generateName": f"{name}-"}, "target": target})


def uids(job):
    return {each.name.removeprefix("train-"): each.uid for each in job.pods}


def replaced(job, before):
    """Which of the pods of `before` have a successor now."""
    return [name for name, uid in uids(job).items() if before.get(name, uid) != uid]


def retries(job):
    return job.status.get("retryCount", 0)


def said(job, reason):
    return [event.message for event in job.events if event.reason == reason]


def creates(cluster):
    return [w for w in cluster.writes if isinstance(w.effect, Create) and w.effect.kind is Pod]


class History:
    """Every status that a Job has had from now on, and every pod, as a watching client sees them."""

    def __init__(self, cluster):
        self.statuses, self.pods = [], {}
        cluster.server.watchers.append(self._see)

    def _see(self, stored, deleted):
        if stored.kind is Pod:
            self.pods.setdefault(stored.object.name, set()).add(stored.object.uid)
        elif stored.kind is Job and stored.object.status.state.phase:
            self.statuses.append(stored.object.status)

    @property
    def transitions(self):
        pairs = zip([None, *self.statuses], self.statuses, strict=False)
        return [new for old, new in pairs if not old or old.state.phase != new.state.phase]

    @property
    def phases(self):
        return [status.state.phase for status in self.transitions]

    @property
    def lives(self):
        """How many pods have borne each name, in the order of the names."""
        return [len(found) for _, found in sorted(self.pods.items())]


def assert_quiet(cluster):
    cluster.assert_no_writes("1h", after_restart="1h")
