"""The objects of a large cluster in production, on which services and training jobs share the nodes."""

import itertools
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import NamedTuple

from pumice.api import keys
from pumice.api.meta import Api, Json
from pumice.api.times import format_time
from pumice.local.nodes import simulated_node

NAMESPACES = 200
_REGISTRY = "registry.example.com"
_HOST, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_DAEMONS = 3
_YEAR_2025 = 1_735_689_600
# For each kind of owner: its API version, how many of 100 workloads it has, and their sizes.
_OWNERS = {
    "ReplicaSet": ("apps/v1", 70, (1, 2, 2, 3, 3, 5, 10, 20, 50)),
    "StatefulSet": ("apps/v1", 10, (1, 3, 3, 5, 9)),
    "PyTorchJob": ("kubeflow.org/v1", 20, (1, 2, 4, 8, 8, 16, 64)),
}


class Marks(NamedTuple):
    """What tells a pod from its siblings. Each has the same length in all of them."""

    name: str
    uid: str
    node: str
    address: str
    container_id: str
    token_volume: str
    started: int
    ready: int


@dataclass(frozen=True)
class Workload:
    api_version: str
    kind: str
    number: int
    pods: list[Marks]

    @property
    def name(self) -> str:
        return _workload_name(self.number)

    @property
    def namespace(self) -> str:
        return "kube-system" if self.kind == "DaemonSet" else f"team-{self.number % NAMESPACES}"

    @property
    def trains(self) -> bool:
        return self.kind == "PyTorchJob"


def workloads(pods: int, nodes: int) -> Iterator[Workload]:
    """A tenth of the pods are daemons. Training pods have a GPU each, and are Pumice's own."""
    random = Random(0)
    turns = {trains: itertools.cycle(range(nodes)) for trains in (False, True)}
    for number in itertools.count():
        if number < _DAEMONS:
            kind, version, size = "DaemonSet", "apps/v1", min(nodes, pods // 30)
        else:
            (kind,) = random.choices(list(_OWNERS), [share for _, share, _ in _OWNERS.values()])
            version, size = _OWNERS[kind][0], min(random.choice(_OWNERS[kind][2]), pods)
        rows = itertools.islice(turns[kind == "PyTorchJob"], size)
        yield Workload(version, kind, number, [_marks(random, number, *each) for each in enumerate(rows)])
        if number >= _DAEMONS and pods == size:
            return
        pods -= size


def _workload_name(number: int) -> str:
    return f"workload-{number}-6d4cf56db6"


def _marks(random: Random, workload: int, index: int, row: int) -> Marks:
    started = _YEAR_2025 + random.randrange(10**7)
    return Marks(
        f"{_workload_name(workload)}-{index:05}",
        str(uuid.UUID(int=random.getrandbits(128))),
        _node_name(row),
        "10." + ".".join(str(random.randrange(100, 250)) for _ in range(3)),
        random.randbytes(30).hex(),
        f"kube-api-access-{random.getrandbits(20):05x}",
        started,
        started + random.randrange(1, 60),
    )


def _node_name(number: int) -> str:
    return f"node-{number:05}.compute.internal"


def api_of(body: Json) -> Api:
    kind = body["kind"]
    return Api(body["apiVersion"], kind, f"{kind.lower()}s", "namespace" in body["metadata"])


def _object(api_version: str, kind: str, name: str, namespace: str = "", **parts: Json) -> Json:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts}


def namespaces() -> Iterator[Json]:
    """Each has a queue of its name."""
    for name in (f"team-{number}" for number in range(NAMESPACES)):
        yield _object("v1", "Namespace", name)
        yield _object("scheduling.volcano.sh/v1beta1", "Queue", name, spec={"weight": 1})


def node(number: int) -> Json:
    """With 50 images, which is as many as a kubelet reports."""
    random, body = Random(number), simulated_node(_node_name(number), cpu=96, memory="1Ti")
    body["metadata"]["labels"] |= {
        _ZONE: f"zone-{number % 4}",
        "topology.kubernetes.io/region": "region-1",
        "kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": "gpu.24xlarge",
        "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3",
        "example.com/pool": f"pool-{number % 20}",
        "example.com/rack": f"rack-{number // 16}",
        **{f"feature.node.kubernetes.io/cpu-cpuid.FLAG{flag}": "true" for flag in range(20)},
    }
    body["metadata"]["annotations"] = {
        "node.alpha.kubernetes.io/ttl": "300",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
        "csi.volume.kubernetes.io/nodeid": f'{{"disk.csi.example.com":"i-{number:017x}"}}',
    }
    body["status"]["conditions"] += [
        {"type": type, "status": "False", "reason": f"KubeletHasNo{type}", "message": f"No {type}"}
        | dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), format_time(_YEAR_2025 + number))
        for type in ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
    ]
    body["status"]["images"] = [
        {"names": [_digest(image), _image(image)], "sizeBytes": 10**8 + 10**5 * image}
        for image in (*range(10), *random.sample(range(10, 10_000), 40))
    ]
    return body


def _image(number: int) -> str:
    return f"{_REGISTRY}/apps/image-{number}:v1.{number % 40}.0"


@cache
def _digest(number: int) -> str:
    return f"{_REGISTRY}/apps/image-{number}@sha256:{Random(number).randbytes(32).hex()}"


def companions(workload: Workload) -> Iterator[Json]:
    """What Pumice watches of a workload beside its pods. The first is its owner, or its PodGroup."""
    name, namespace, size = workload.name, workload.namespace, len(workload.pods)
    if workload.trains:
        needs = {keys.GPU: str(size)}
        scheduled = {
            "type": "Scheduled",
            "status": "True",
            "message": "pod group is ready",
            "lastTransitionTime": format_time(_YEAR_2025),
            "reason": "tasks in gang are ready to be scheduled",
        }
        yield _object(
            "scheduling.volcano.sh/v1beta1",
            "PodGroup",
            name,
            namespace,
            spec={"minMember": size, "minResources": needs, "queue": namespace},
            status={"phase": "Running", "running": size, "conditions": [scheduled]},
        )
        return
    containers = [_container(workload, "main", workload.number)]
    template = {"metadata": {"labels": _labels(workload)}, "spec": {"containers": containers}}
    template["spec"]["volumes"] = _volumes(workload)
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    spec |= {} if workload.kind == "DaemonSet" else {"replicas": size}
    yield _object(workload.api_version, workload.kind, name, namespace, spec=spec)
    for marks in workload.pods if workload.kind == "StatefulSet" else ():
        claim, volume, room = f"data-{marks.name}", f"pvc-{marks.uid}", {"storage": "100Gi"}
        modes = {"accessModes": ["ReadWriteOnce"]}
        spec = {"volumeName": volume, "resources": {"requests": room}}
        yield _object("v1", "PersistentVolumeClaim", claim, namespace, spec=spec | modes)
        spec = {"capacity": room, "claimRef": {"name": claim, "namespace": namespace}}
        spec["csi"] = {"driver": "disk.csi.example.com", "volumeHandle": marks.uid}
        yield _object("v1", "PersistentVolume", volume, spec=spec | modes)


def pod(workload: Workload, marks: Marks) -> Json:
    """A running pod. Every other workload has a sidecar, and every fourth an init container."""
    number, name = workload.number, workload.name
    containers = [_container(workload, "main", number)]
    containers += [_container(workload, "proxy", 9)] if number % 2 else []
    token = {"name": marks.token_volume, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    for container in containers:
        container["volumeMounts"].append(token)
    sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    spec = {
        "nodeName": marks.node,
        "schedulerName": keys.DEFAULT_SCHEDULER if workload.trains else "default-scheduler",
        "serviceAccountName": "default",
        "containers": containers,
        "initContainers": [] if number % 4 else [{"name": "prepare", "image": _image(8)}],
        "volumes": [*_volumes(workload), {"name": marks.token_volume, "projected": {"sources": sources}}],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [
            {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute"}
            for taint in ("not-ready", "unreachable")
        ],
    } | _placement(workload, marks)
    labels = _labels(workload)
    annotations = {"prometheus.io/scrape": "true", "checksum/config": Random(number).randbytes(32).hex()}
    # A network plugin marks each pod, so no two have the same annotations.
    annotations |= {"cni.example.com/podIP": marks.address, "cni.example.com/containerID": marks.container_id}
    if workload.trains:
        annotations |= {keys.GROUP_NAME: name, keys.TASK_SPEC: "worker"}
        labels["training.kubeflow.org/replica-index"] = marks.name
    if workload.kind == "StatefulSet":
        labels["statefulset.kubernetes.io/pod-name"] = marks.name
        spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": f"data-{marks.name}"}})
    owner = {"apiVersion": workload.api_version, "kind": workload.kind, "name": name, "controller": True}
    body = _object("v1", "Pod", marks.name, workload.namespace, spec=spec, status=_status(spec, marks))
    body["metadata"] |= {
        "generateName": f"{name}-",
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": [owner | {"uid": str(uuid.UUID(int=number))}],
    }
    return body


def _labels(workload: Workload) -> Json:
    return {
        "app": workload.name,
        "app.kubernetes.io/instance": f"release-{workload.number}",
        "app.kubernetes.io/managed-by": "Helm",
        "app.kubernetes.io/version": f"1.{workload.number % 40}.0",
        "pod-template-hash": f"{Random(workload.number).getrandbits(40):010x}",
        "team": workload.namespace,
    }


def _volumes(workload: Workload) -> list[Json]:
    return [
        {"name": "config", "configMap": {"name": workload.name}},
        {"name": "tls", "secret": {"secretName": workload.name}},
        {"name": "scratch", "emptyDir": {}},
    ]


def _container(workload: Workload, name: str, image: int) -> Json:
    requests = {"cpu": f"{100 + 50 * (image % 20)}m", "memory": f"{128 * (1 + image % 31)}Mi"}
    if workload.trains and name == "main":
        requests = {"cpu": "6", "memory": f"{32 + image % 32}Gi", keys.GPU: "1"}
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    return {
        "name": name,
        "image": _image(image),
        "args": ["--config=/mnt/config/app.yaml", "--log-format=json"],
        "env": [{"name": f"SETTING_{n}", "value": f"{workload.name}.{n}.svc"} for n in range(8)],
        "ports": [{"name": name, "containerPort": 8080 + len(name)}],
        "resources": {"requests": requests, "limits": requests},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "volumeMounts": [{"name": v["name"], "mountPath": f"/mnt/{v['name']}"} for v in _volumes(workload)],
    }


def _placement(workload: Workload, marks: Marks) -> Json:
    """A daemon is tied to its node. Of the services, a fifth keep apart, and a fifth spread over zones."""
    selector = {"labelSelector": {"matchLabels": {"app": workload.name}}}
    if workload.kind == "DaemonSet":
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [marks.node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        return {"affinity": {"nodeAffinity": required}}
    if not workload.trains and workload.number % 5 == 0:
        term = {"weight": 100, "podAffinityTerm": selector | {"topologyKey": _HOST}}
        return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}
    if not workload.trains and workload.number % 5 == 1:
        spread = {"topologyKey": _ZONE, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
        return {"topologySpreadConstraints": [selector | spread]}
    return {}


def _status(spec: Json, marks: Marks) -> Json:
    def status(container: Json, state: Json) -> Json:
        resources = container.get("resources", {})
        return {
            "name": container["name"],
            "image": container["image"],
            "imageID": _digest(len(container["name"])),
            "containerID": f"containerd://{marks.container_id}{container['name'][:2].encode().hex()}",
            "ready": True,
            "restartCount": 0,
            "state": state,
            "allocatedResources": resources.get("requests", {}),
            "resources": resources,
        }

    started, ready = format_time(marks.started), format_time(marks.ready)
    times = dict.fromkeys(("PodScheduled", "Initialized"), started)
    times |= dict.fromkeys(("PodReadyToStartContainers", "ContainersReady", "Ready"), ready)
    done = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": started, "finishedAt": ready}}
    return {
        "phase": "Running",
        "conditions": [
            {"type": type, "status": "True", "lastTransitionTime": at} for type, at in times.items()
        ],
        "podIP": marks.address,
        "podIPs": [{"ip": marks.address}],
        "startTime": started,
        "containerStatuses": [status(each, {"running": {"startedAt": ready}}) for each in spec["containers"]],
        "initContainerStatuses": [status(each, done) for each in spec["initContainers"]],
    }


def waiting_gang(name: str, size: int) -> Iterator[Json]:
    spec = {"minMember": size, "minResources": {keys.GPU: str(size)}, "queue": "team-0"}
    yield _object("scheduling.volcano.sh/v1beta1", "PodGroup", name, "team-0", spec=spec)
    resources = {"limits": {"cpu": "6", "memory": "32Gi", keys.GPU: "1"}}
    spec = {
        "schedulerName": keys.DEFAULT_SCHEDULER,
        "containers": [{"name": "main", "image": _image(10), "resources": resources}],
    }
    for index in range(size):
        body = _object("v1", "Pod", f"{name}-{index}", "team-0", spec=spec)
        body["metadata"]["annotations"] = {keys.GROUP_NAME: name}
        yield body
