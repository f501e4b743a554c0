"""`pumice pod`."""

import time
from datetime import datetime
from typing import Annotated, Any

import typer

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.times import age
from pumice.cli.group import group
from pumice.cli.names import completer
from pumice.cli.options import AllNamespaces, InQueue, Kubeconfig, Master, Namespace, Output
from pumice.cli.output import Columns, print_list

Json = dict[str, Any]
app = group("pod", "List the pods of Jobs and queues.")


@app.command("list")
def list_pods(
    job: Annotated[
        str,
        typer.Option("--job", "-j", metavar="NAME", help="Only this Job's.", autocompletion=completer("job")),
    ] = "",
    queue: InQueue = "",
    namespace: Namespace = "default",
    all_namespaces: AllNamespaces = False,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    master: Master = "",
) -> None:
    """List the pods of all Jobs, of one Job, or of any workload in a queue."""
    from pumice.api.kubernetes.pod import Pod
    from pumice.cli.connection import call
    from pumice.kube.listing import fetch

    labels = f"{keys.JOB_NAME}={job}" if job else "" if queue else keys.JOB_NAME
    where = "" if all_namespaces else namespace
    pods = call(kubeconfig, master, lambda client: fetch(client, Pod.api, where, labels)).items
    if queue:
        inside = [pod for pod in pods if _in_queue(pod, queue)]
        if job and len(inside) < len(pods):
            raise PumiceError(f"the input vcjob {job} does not match the queue {queue}")
        pods = inside
    first: Columns[Json] = {"Namespace": lambda pod: pod["metadata"]["namespace"]} if all_namespaces else {}
    print_list({**first, **_COLUMNS}, pods, output, dict)


def _in_queue(pod: Json, queue: str) -> bool:
    labels, annotations = (pod["metadata"].get(part, {}) for part in ("labels", "annotations"))
    return queue in (labels.get(keys.QUEUE_NAME), annotations.get(keys.QUEUE_ANNOTATION))


def _sidecars(pod: Json) -> set[str]:
    return {c["name"] for c in pod["spec"].get("initContainers", ()) if c.get("restartPolicy") == "Always"}


def _containers(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def _ready(pod: Json) -> str:
    lasting = _sidecars(pod) | {container["name"] for container in pod["spec"]["containers"]}
    return f"{sum(c['ready'] for c in _containers(pod) if c['name'] in lasting)}/{len(lasting)}"


def _status(pod: Json) -> str:
    """The most telling word: why a container is not running, else the pod's phase."""
    status: Json = pod["status"]
    if "deletionTimestamp" in pod["metadata"] and status["phase"] not in ("Succeeded", "Failed"):
        return "Terminating"
    if reason := status.get("reason"):
        return str(reason)
    inits = status.get("initContainerStatuses", ()) if status["phase"] in ("Pending", "Failed") else ()
    for done, container in enumerate(inits):
        reason = _why_stopped(container)
        if reason != "Completed" and not (container["name"] in _sidecars(pod) and container.get("started")):
            if reason not in ("", "PodInitializing"):
                return f"Init:{reason}"
            return f"Init:{done}/{len(inits)}"
    reasons = map(_why_stopped, status.get("containerStatuses", ()))
    phase: str = "Completed" if status["phase"] == "Succeeded" else status["phase"]
    return next((reason for reason in reasons if reason not in ("", "Completed")), phase)


def _why_stopped(container: Json) -> str:
    state = container.get("state", {})
    if ended := state.get("terminated"):
        return str(ended.get("reason") or ("Error" if ended["exitCode"] else "Completed"))
    return str(state.get("waiting", {}).get("reason", ""))


_COLUMNS: Columns[Json] = {
    "Name": lambda pod: pod["metadata"]["name"],
    "Ready": _ready,
    "Status": _status,
    "Restart": lambda pod: sum(container["restartCount"] for container in _containers(pod)),
    "Age": lambda pod: age(
        time.time() - datetime.fromisoformat(pod["metadata"]["creationTimestamp"]).timestamp()
    ),
}
