"""Stands in for Kubernetes' controllers of Deployments, ReplicaSets, StatefulSets and batch/v1 Jobs."""

import uuid
from collections import deque
from collections.abc import Mapping, Sequence

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.indexes import MOST_PODS
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json
from pumice.replay.history import unbound
from pumice.simulator.documents import merged
from pumice.simulator.server import Stored

KINDS = {
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("batch/v1", "Job"),
}


def with_uid(document: Json) -> Json:
    """Children name their owner by UID before either is created."""
    metadata = document["metadata"]
    identity = f"{document['kind']} {metadata.get('namespace')} {metadata['name']}"
    uid = metadata.get("uid") or str(uuid.uuid5(uuid.NAMESPACE_OID, identity))
    return merged(document, {"metadata": {"uid": uid}})


def replica_set_of(deployment: Json) -> Json:
    name = f"{deployment['metadata']['name']}-{deployment['metadata']['uid'][:5]}"
    metadata = deployment["metadata"] | _as_child(deployment, name) | {"uid": None}
    return with_uid(deployment | {"kind": "ReplicaSet", "metadata": metadata})


def sizes_of(workload: Json) -> tuple[int, int]:
    """How many pods it has at once, and in all."""
    spec = workload.get("spec", {})
    at_once = spec.get("parallelism" if workload["kind"] == "Job" else "replicas", 1)
    in_all = spec.get("completions", at_once)
    for size in (at_once, in_all):
        if not (isinstance(size, int) and 0 <= size <= MOST_PODS):
            what = f'{workload["kind"]} "{workload["metadata"]["name"]}"'
            raise PumiceError(f"{what}: {size!r:.40} is not a number of pods from 0 to {MOST_PODS}")
    return (0, 0) if spec.get("suspend") or not at_once else (min(at_once, in_all), in_all)


def pod_of(workload: Json, index: int) -> Json:
    template = workload.get("spec", {}).get("template", {})
    name = f"{workload['metadata']['name']}-{index}"
    metadata = template.get("metadata", {}) | _as_child(workload, name)
    if run_for := workload["metadata"].get("annotations", {}).get(keys.RUN_FOR):
        metadata["annotations"] = {keys.RUN_FOR: run_for} | metadata.get("annotations", {})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.get("spec", {})}


def _as_child(owner: Json, name: str) -> Json:
    metadata = owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True}
    reference |= {"name": metadata["name"], "uid": metadata["uid"]}
    return {"name": name, "namespace": metadata.get("namespace", "default"), "ownerReferences": [reference]}


class Replacer:
    """Replaces a workload's pod that is removed, and follows one that ends with its Job's next."""

    def __init__(self, successors: Mapping[str, Sequence[Json]]) -> None:
        self.wanted: list[Json] = []
        """Pods to be created."""
        self._successors = {uid: deque(pods) for uid, pods in successors.items()}
        self._ended: set[str] = set()
        self._alive: set[str] = set()

    def watch(self, stored: Stored, deleted: bool) -> None:
        if not isinstance(pod := stored.object, Pod):
            return
        if not (owner := pod.controller) or (owner.api_version, owner.kind) not in KINDS:
            return
        if pod.finished:
            if pod.uid not in self._ended and (successors := self._successors.get(owner.uid)):
                self._ended.add(pod.uid)
                self.wanted.append(successors.popleft())
        elif not (deleted or pod.terminating):
            self._alive.add(pod.uid)
        # Only a StatefulSet waits for a pod to go. Other owners have dealt with one that came terminating.
        elif deleted and (pod.uid in self._alive or owner.kind == "StatefulSet"):
            fresh = dict.fromkeys(("uid", "creationTimestamp"))
            self.wanted.append(merged(unbound(stored.document), {"metadata": fresh}))
