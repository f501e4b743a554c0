"""A small cluster with every feature in it, and stand-ins for the controllers of Kubernetes."""

from pumice.api import keys
from pumice.api.kubernetes.requests import pod_requests
from pumice.api.kubernetes.storage import SELECTED_NODE
from pumice.api.quantity import parse_resources
from tests.support import cards, devices, manifests, moves, storage

NODES = [f"node-{index}" for index in range(4)]
HOST = "kubernetes.io/hostname"
QUEUES = ("a", "b", "line")

POLICIES = [
    [],
    [{"event": "PodFailed", "action": "RestartJob"}],
    [{"event": "PodEvicted", "action": "RestartJob"}],
    [{"events": ["PodEvicted", "PodFailed"], "action": "RestartJob", "timeout": "20s"}],
    [
        {"event": "PodFailed", "action": "RestartPod"},
        {"event": "PodEvicted", "action": "RestartJob", "timeout": "30s"},
    ],
    [{"event": "PodFailed", "action": "RestartTask", "timeout": "10s"}],
    [{"event": "PodEvicted", "action": "RestartTask"}, {"exitCode": 3, "action": "TerminateJob"}],
    [{"event": "PodPending", "action": "AbortJob", "timeout": "1m"}],
    [
        {"event": "PodPending", "action": "RestartPod", "timeout": "45s"},
        {"event": "PodFailed", "action": "RestartPod", "timeout": "5s"},
    ],
    [{"event": "TaskCompleted", "action": "CompleteJob"}, {"event": "PodFailed", "action": "RestartPod"}],
]


def rack(node):
    return NODES.index(node) // 2


class World:
    """Whatever is submitted here fits the cluster when that is whole and empty."""

    def __init__(self, cluster, rng, tree):
        self.cluster, self.rng = cluster, rng
        self.gangs = {}
        """The manifests of each bare gang's pods, which its operator keeps in being."""
        self.web = None
        self._serial = 0
        self._queues = rng.choice([QUEUES, QUEUES[:2], QUEUES[:1], QUEUES[2:]])
        for name in NODES:
            self.restore(name)
            cluster.apply(devices.resource_slice(name, 2))
        cluster.apply(devices.device_class())
        cluster.apply(storage.storage_class("late"))
        cluster.apply(manifests.hypernode("rack-0", nodes=NODES[:2]))
        cluster.apply(manifests.hypernode("rack-1", nodes=NODES[2:]))
        cluster.apply(manifests.hypernode("spine", 2, children=["rack-0", "rack-1"]))
        cluster.add_priority_class("high", 100)
        cluster.add_priority_class("top", 200)
        if tree:
            cluster.add_queue("team", deserved={keys.GPU: "20"}, capability={keys.GPU: "28"})
        for name, own in zip(QUEUES, ({}, {}, {"dequeueStrategy": "fifo"}), strict=True):
            place = {"parent": "root" if own else "team", "deserved": {keys.GPU: "10"}} if tree else {}
            cluster.add_queue(name, reclaimable=True, capability={keys.GPU: "24"}, **own, **place)
        cluster.apply(moves.budget(1, app="web"))
        self.web = moves.Workload(
            cluster,
            rng.choice(["ReplicaSet", "StatefulSet"]),
            replicas=3,
            node=None,
            gpu=rng.choice([1, 2]),
            stops_after="2s",
        )

    def name(self, prefix):
        self._serial += 1
        return f"{prefix}{self._serial}"

    def restore(self, name):
        node = cards.vgpu_node(name, gpu=8, unschedulable=False)
        self.cluster.apply(node)

    def submit_job(self, name=None):
        rng, name = self.rng, name or self.name("job")
        pods, options = self._pods(name)
        spec = {"policies": rng.choice(POLICIES), "maxRetry": rng.choice([2, 4, 10])}
        if rng.random() < 0.2:
            spec["networkTopology"] = {"mode": "hard", "highestTierAllowed": 1}
            options.pop("affinity", None)
        standing = self._standing()
        # Urgent jobs come and go, so that the same victims are wanted again and again.
        if rng.random() < (0.8 if standing["priority_class"] else 0.15):
            options["runs_for"] = spec["runningEstimate"] = rng.choice(["5s", "15s"])
        if rng.random() < 0.2:
            spec["plugins"] = {"svc": [], "ssh": [], "env": []}
        least = rng.choice([pods, pods, 1])
        tasks = [manifests.task("worker", pods, min_available=least, **options)]
        if rng.random() < 0.25:
            tasks.append(manifests.task("ps", 1, min_available=1, stops_after="1s"))
        job = manifests.job(name, tasks, min_available=least + len(tasks) - 1, **standing, **spec)
        job["metadata"]["annotations"] = self._protections()
        self.cluster.apply(job)

    def submit_gang(self):
        rng, name, standing = self.rng, self.name("gang"), self._standing()
        pods, options = self._pods(name)
        priority = {"priorityClassName": standing["priority_class"]} if standing["priority_class"] else {}
        self.cluster.apply(manifests.pod_group(name, pods, queue=standing["queue"], **priority))
        options["annotations"] = self._protections()
        needs = rng.choice(["", "devices", "volume", "gate"])
        if needs == "gate":
            options["annotations"][keys.QUEUE_GATE] = "true"
            options["schedulingGates"] = [{"name": keys.QUEUE_GATE}]
        elif needs == "volume":
            # A volume ties its pod to a node for good, so such pods must be able to share one.
            options = {"gpu": 2, "annotations": options["annotations"], "stops_after": "2s"}
        self.gangs[name] = []
        for member in (f"{name}-{index}" for index in range(pods)):
            own = {}
            if needs == "devices":
                self.cluster.apply(devices.claim(member))
                own = devices.uses(member)
            elif needs == "volume":
                self.cluster.apply(storage.claim(member, bound=False, storageClassName="late"))
                own = {"volumes": storage.mounts(member)}
            self.gangs[name].append(manifests.pod(member, group=name, **options, **priority, **own))

    def _standing(self):
        return {
            "queue": self.rng.choice(self._queues),
            "priority_class": self.rng.choice([None, None, "high", "top"]),
        }

    def _protections(self):
        rng = self.rng
        notes = {keys.MIGRATE: rng.choice(["gang", "gang", "member"])}
        if rng.random() < 0.6:
            notes[keys.MAX_COOLDOWN_TIMES] = rng.choice("112")
        if rng.random() < 0.25:
            notes[keys.COOLDOWN_TIME] = "30s"
        return notes

    def _pods(self, name):
        rng = self.rng
        pods, gpu = rng.choice([(1, 1), (1, 4), (1, 8), (2, 1), (2, 2), (2, 4), (2, 8), (2, 8), (3, 4)])
        options = {"gpu": gpu, "labels": {"app": name}, "stops_after": rng.choice(["0s", "2s", "12s"])}
        options["starts_after"] = rng.choice(["0s", "3s"])
        roll = rng.random()
        if roll < 0.15:
            options |= {"gpu": 0, "extra": cards.vgpu(memory=rng.choice([400, 700, 1000]))}
        elif roll < 0.3:
            term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": HOST}
            options["labels"]["apart"] = "yes"
            required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            options["affinity"] = {"podAntiAffinity": required}
        elif roll < 0.45:
            options["labels"]["owns"] = "room"
        return pods, options

    def end(self, pod, code):
        state = {"terminated": {"exitCode": code}}
        status = {
            "phase": "Failed" if code else "Succeeded",
            "containerStatuses": [{"name": "main", "state": state}],
        }
        self.cluster.patch(pod, {"status": status})

    def tend(self):
        """One turn of the controllers that are not Pumice's."""
        cluster = self.cluster
        for pod in cluster.list("Pod"):
            orphan = pod.node and not cluster.get("Node", pod.node)
            if orphan or (pod.phase == "Failed" and keys.JOB_NAME not in pod.labels):
                cluster.delete(pod, grace=0)
        self._reject_what_does_not_fit()
        for members in self.gangs.values():
            for manifest in members:
                if not cluster.get("Pod", manifest["metadata"]["name"]):
                    cluster.apply(manifest)
        if self.web:
            self.web.fill()
            healthy = self.web.handle.running
            status = {
                "disruptionsAllowed": max(healthy - 2, 0),
                "currentHealthy": healthy,
                "desiredHealthy": 2,
            }
            cluster.patch(moves.budget(0), {"status": status})
        self._provision()
        self._release_claims()

    def _reject_what_does_not_fit(self):
        """As a kubelet does after its node shrank, or a dead leader's bind came late."""
        for node in self.cluster.list("Node"):
            free = parse_resources(node.status["allocatable"])[keys.GPU]
            for pod in node.pods:
                if not pod.object.finished:
                    if (asked := pod_requests(pod.object.spec).get(keys.GPU, 0)) > free:
                        self.end(pod, 137)
                    else:
                        free -= asked

    def _provision(self):
        for claim in self.cluster.list("PersistentVolumeClaim"):
            if (node := claim.annotations.get(SELECTED_NODE)) and not claim.spec.get("volumeName"):
                self.cluster.apply(storage.volume(claim.name, node=node, storageClassName="late"))
                done = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
                bound = {"metadata": done, "spec": {"volumeName": claim.name}, "status": {"phase": "Bound"}}
                self.cluster.patch(claim, bound)

    def _release_claims(self):
        alive = {pod.uid for pod in self.cluster.list("Pod") if not pod.object.finished}
        for claim in self.cluster.list("ResourceClaim"):
            users = claim.status.get("reservedFor") or ()
            if users and not any(user["uid"] in alive for user in users):
                free = {"status": {"reservedFor": None, "allocation": None}, "metadata": {"finalizers": None}}
                self.cluster.patch(claim, free)
