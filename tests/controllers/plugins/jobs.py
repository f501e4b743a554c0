"""What the tests of Job plugins share."""

from base64 import b64decode

from tests.support import manifests


def run(cluster, plugins, tasks=None, **spec):
    """A Job named `train`, by default of one master and two workers."""
    cluster.add_nodes(1)
    tasks = tasks or [manifests.task("master", 1), manifests.task("worker", 2)]
    job = cluster.submit("train", tasks=tasks, job_spec={"plugins": plugins, **spec})
    cluster.advance("10s")
    return job


def env(pod, field="containers"):
    entries = pod.spec[field][0].get("env", ())
    return {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in entries}


def files(secret):
    return {name: b64decode(value).decode() for name, value in secret["data"].items()}
