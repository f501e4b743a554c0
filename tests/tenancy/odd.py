"""Odd objects. Each maker takes a seeded `random.Random` and gives manifests in the namespace `odd`."""

from pumice.api import keys
from pumice.api.volcano import cards
from tests.support import manifests
from tests.support.cards import vgpu

NAMESPACE = "odd"
KEYS = sorted(
    {text for text in vars(keys).values() if isinstance(text, str) and "/" in text}
    | {*keys.SLA_WAITING_TIME, cards.ASSIGNED, cards.GPU_INDEX, cards.REGISTER, cards.UNHEALTHY}
    | {"nvidia.com/use-gputype", "volcano.sh/vgpu-mode", "volcano.sh/vgpu-podgroup-policy"}
)
GARBAGE = [
    *("", " ", "-1", "0", "true", "null", "NaN", "1e999", "²", "٣", "\x00", "a/b/c", "Uncharged", "9" * 5000),
    *("1ns", "2562047h", "99999999999h", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
    *("{}", "[]", '{"version":2}', '{"version":1,"until":' + "9" * 400 + "}", '{"a":' + "[" * 20_000),
    '{"version":1,"a":' + "[" * 20_000 + "]" * 20_000 + "}",
    '{"version":1,"tasks":{"worker":"0-99999"},"numbered":{"a":["0-9",[1],""]}}',
    "node-0-0,NVIDIA," + "9" * 19 + ",-1:;;:",
]
QUANTITIES = ["1e999", "9" * 64, "9" * 5000, "-1", "-1e999", "8Ei", "9223372036854775807", "1e-999", "lots"]
RESOURCES = ["cpu", "memory", keys.GPU, "pods", "example.com/x", cards.VGPU_MEMORY, cards.GPU_NUMBER]
COUNTS = [-(2**31), -1, 100_001, 2**31 - 1, 2**63 - 1, 10**30]
TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "1970-01-01T00:00:00Z"]
DURATIONS = ["1ns", "-5s", "2562047h", "99999999999h", "soon", "1h" * 5000]


def _amounts(random):
    if random.random() < 0.15:
        return {f"example.com/r{n}": "1" for n in range(2000)}
    return {random.choice(RESOURCES): random.choice(QUANTITIES)}


def _garbled(random, manifest, but=()):
    metadata = manifest.setdefault("metadata", {})
    for part in ("annotations", "labels"):
        noise = {key: random.choice(GARBAGE) for key in KEYS if key not in but and random.random() < 0.5}
        metadata[part] = noise | metadata.get(part, {})
    return manifest


# The simulated kubelet obeys these, and is no part of what is tested.
_KUBELETS = (keys.RUN_FOR, keys.EXIT_CODE, keys.START_AFTER, keys.STOP_AFTER)


def _pod(name="pod", **options):
    return manifests.pod(name, namespace=NAMESPACE, **options)


def _group(min_member=1, **spec):
    return manifests.pod_group("group", min_member, namespace=NAMESPACE, **spec)


def _job(task, **spec):
    return manifests.job("job", [task], namespace=NAMESPACE, **spec)


def pod_with_odd_amounts(random):
    return [_pod(extra=_amounts(random))]


def bound_pods_with_odd_amounts(random):
    extra = _amounts(random)
    return [_pod(f"pod-{n}", node="spare", extra=extra) for n in range(3)]


def garbled_pod(random):
    where = random.choice([{}, {"node": "spare"}, {"group": "group"}, {"group": "group", "node": "spare"}])
    pod = _pod(extra=random.choice([None, vgpu(memory=10)]), **where)
    return [_garbled(random, pod, _KUBELETS), _garbled(random, _group())]


def pod_with_odd_times(random):
    pod = _pod(node="spare", activeDeadlineSeconds=random.choice(COUNTS), priority=random.choice(COUNTS[:4]))
    scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": random.choice(TIMES)}
    pod["metadata"]["annotations"][keys.COOLDOWN_TIME] = random.choice(DURATIONS)
    return [
        pod | {"status": {"phase": "Running", "startTime": random.choice(TIMES), "conditions": [scheduled]}}
    ]


def group_with_odd_counts(random):
    policy = {
        "name": "parts",
        "matchLabelKeys": ["part"],
        "subGroupSize": random.choice(COUNTS),
        "minSubGroups": random.choice(COUNTS),
    }
    spec = random.choice(
        [
            {"min_member": random.choice(COUNTS)},
            {"minTaskMember": {"worker": random.choice(COUNTS)}},
            {"subGroupPolicy": [policy]},
            {"networkTopology": {"mode": "hard", "highestTierAllowed": random.choice(COUNTS)}},
            {"min_member": "many", "fromTheFuture": {"a": [1]}},
        ]
    )
    return [_pod(group="group", role="worker", labels={"part": "a"}), _group(**spec)]


def group_with_odd_amounts(random):
    status = {"phase": random.choice(["Pending", "Inqueue", "Running", "Nonsense"])}
    return [_group(minResources=_amounts(random)) | {"status": status}, _pod(group="group")]


def job_with_odd_amounts(random):
    return [_job(manifests.task(pods=2, extra=_amounts(random)))]


def job_with_odd_counts(random):
    count = random.choice(COUNTS)
    partitions = {"partitionPolicy": {"totalPartitions": count, "partitionSize": random.choice(COUNTS)}}
    return random.choice(
        [
            [_job(manifests.task(pods=count))],
            [_job(manifests.task(), min_available=count)],
            [_job(manifests.task(task_spec=partitions))],
            [_job(manifests.task(exit_code=1, runs_for="1s"), maxRetry=count, ttlSecondsAfterFinished=count)],
        ]
    )


def job_with_odd_durations(random):
    policy = {"event": "PodPending", "action": "AbortJob", "timeout": random.choice(DURATIONS)}
    task = manifests.task(activeDeadlineSeconds=random.choice(COUNTS), fromTheFuture=True)
    return [_job(task, policies=[policy], runningEstimate=random.choice(DURATIONS))]


def garbled_job(random):
    task = manifests.task(pods=2)
    _garbled(random, task["template"], _KUBELETS)
    return [_garbled(random, _job(task))]


def odd_queue(random):
    field = random.choice(["capability", "deserved"])
    spec = random.choice([{field: _amounts(random)}, {"priority": random.choice(COUNTS)}, {"parent": "odd"}])
    queue = manifests.queue("odd", weight=random.choice([1, *COUNTS]), **spec)
    return [_garbled(random, queue), _job(manifests.task(), queue="odd")]


def odd_node(random):
    return [_garbled(random, manifests.node("odd", taints=["odd"], extra=_amounts(random)))]


def odd_reservation(random):
    spec = random.choice([{"ttl": random.choice(DURATIONS)}, {"expires": random.choice(TIMES)}, {}])
    made = manifests.reservation("odd", node="spare", extra=random.choice([None, _amounts(random)]))
    made["spec"] |= spec
    return [random.choice([made, _garbled(random, dict(made, metadata={"name": "odd"}))])]


def odd_migration(random):
    spec = {"podRef": {"namespace": NAMESPACE, "name": "pod"}, "ttl": random.choice(DURATIONS)}
    job = {"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "PodMigrationJob", "spec": spec}
    pod = _pod(node="spare", annotations={keys.EVICT: "true"})
    return [_garbled(random, job | {"metadata": {"name": "odd"}}), _garbled(random, pod, _KUBELETS)]


def odd_hypernode(random):
    made = manifests.hypernode("odd", random.choice(COUNTS), nodes=["spare"], children=["odd"])
    return [_garbled(random, made)]


def odd_command(random):
    target = random.choice([manifests.queue("x"), manifests.job("x", [])])
    return [
        {
            "apiVersion": "bus.volcano.sh/v1alpha1",
            "kind": "Command",
            "metadata": {"name": "odd", "namespace": NAMESPACE},
            "action": random.choice(GARBAGE),
            "target": {
                "apiVersion": target["apiVersion"],
                "kind": target["kind"],
                "name": random.choice(GARBAGE),
            },
        }
    ]


MAKERS = [
    pod_with_odd_amounts,
    bound_pods_with_odd_amounts,
    garbled_pod,
    pod_with_odd_times,
    group_with_odd_counts,
    group_with_odd_amounts,
    job_with_odd_amounts,
    job_with_odd_counts,
    job_with_odd_durations,
    garbled_job,
    odd_queue,
    odd_node,
    odd_reservation,
    odd_migration,
    odd_hypernode,
    odd_command,
]
