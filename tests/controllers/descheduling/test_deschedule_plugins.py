"""The plugins that judge one pod at a time."""

import pytest

from tests.controllers.descheduling.plugin_scene import picked, reasons, with_plugin
from tests.controllers.descheduling.scene import replica_set

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ON_SSD = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", ["old-0"]),
        ("states: [Running]", ["old-0"]),
        ("states: [Pending]", []),
        ("namespaces: {exclude: [default]}", []),
        ("labelSelector: {matchLabels: {app: other}}", []),
    ],
)
def test_only_pods_past_their_life_time_move(arguments, expected):
    cluster = with_plugin("PodLifeTime", f"maxPodLifeTimeSeconds: 600\n{arguments}")
    cluster.add_nodes(2)
    replica_set(cluster, "old", [0])
    cluster.advance("10m")
    replica_set(cluster, "young", [0])
    assert picked(cluster) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("minPodLifetimeSeconds: 60", ["crashed-0"]),
        ("{minPodLifetimeSeconds: 60, exitCodes: [3], reasons: [Error]}", ["crashed-0"]),
        ("{}", []),
        ("{minPodLifetimeSeconds: 60, exitCodes: [4]}", []),
        ("{minPodLifetimeSeconds: 60, reasons: [NodeAffinity]}", []),
        ("{minPodLifetimeSeconds: 60, excludeOwnerKinds: [ReplicaSet]}", []),
    ],
)
def test_failed_pods_are_removed_by_age_reason_and_exit_code(arguments, expected):
    cluster = with_plugin("RemoveFailedPods", arguments)
    cluster.add_nodes(2)
    replica_set(cluster, "crashed", [0], runs_for="5s", exit_code=3)
    replica_set(cluster, "done", [0], runs_for="5s")
    replica_set(cluster, "well", [0])
    cluster.advance("2m")
    assert picked(cluster) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("podRestartThreshold: 5", ["web-0"]),
        ("podRestartThreshold: 6", []),
        ("{podRestartThreshold: 5, includingInitContainers: true}", ["web-0", "web-1"]),
        ("{podRestartThreshold: 1, states: [CrashLoopBackOff]}", ["web-0"]),
    ],
)
def test_restarts_count_up_to_a_threshold(arguments, expected):
    cluster = with_plugin("RemovePodsHavingTooManyRestarts", arguments)
    cluster.add_nodes(2)
    looping, slow, _ = replica_set(cluster, "web", [0, 0, 1])
    cluster.advance(2)
    waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
    cluster.patch(looping, {"status": {"containerStatuses": [{"restartCount": 5, "state": waiting}]}})
    statuses = {"containerStatuses": [{"restartCount": 2}], "initContainerStatuses": [{"restartCount": 3}]}
    cluster.patch(slow, {"status": statuses})
    assert picked(cluster) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("{}", ["web-0"]),
        ("includePreferNoSchedule: true", ["web-0", "web-1"]),
        ("excludedTaints: [repair]", []),
        ("excludedTaints: [repair=gpu]", []),
        ("excludedTaints: [repair=disk]", ["web-0"]),
        ("includedTaints: [other]", []),
    ],
)
def test_pods_leave_a_taint_that_they_do_not_tolerate(arguments, expected):
    cluster = with_plugin("RemovePodsViolatingNodeTaints", arguments)
    cluster.add_nodes(1, taints=["repair=gpu:NoSchedule"])
    cluster.add_nodes(1, taints=["slow:PreferNoSchedule"])
    cluster.add_nodes(1)
    replica_set(cluster, "web", [0, 1, 2])
    replica_set(cluster, "tolerant", [0], tolerations=[{"key": "repair", "operator": "Exists"}])
    assert picked(cluster) == expected


@pytest.mark.parametrize(
    ("kind", "room", "expected"),
    [(REQUIRED, 8, ["needs-0"]), (PREFERRED, 8, ["likes-0"]), (REQUIRED, 2, []), (PREFERRED, 2, [])],
)
def test_a_pod_follows_its_node_affinity_if_there_is_room(kind, room, expected):
    cluster = with_plugin("RemovePodsViolatingNodeAffinity", f"nodeAffinityType: [{kind}]")
    cluster.add_nodes(1)
    cluster.add_nodes(1, cpu=room, labels={"disk": "ssd"})
    replica_set(
        cluster, "needs", [0, 1], affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [ON_SSD]}}}
    )
    replica_set(
        cluster,
        "likes",
        [0, 1],
        affinity={"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": ON_SSD}]}},
    )
    assert picked(cluster) == expected


def apart(key, **term):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": "web"}}, **term}
    return {"podAntiAffinity": {REQUIRED: [term]}}


@pytest.mark.parametrize(("key", "moves"), [("kubernetes.io/hostname", 1), ("zone", 2), ("absent", 0)])
def test_one_of_the_pods_that_repel_each_other_stays(key, moves):
    cluster = with_plugin("RemovePodsViolatingInterPodAntiAffinity")
    cluster.add_nodes(2, labels={"zone": "a"})
    cluster.add_nodes(1, labels={"zone": "b"})
    replica_set(cluster, "web", [0, 0, 1, 2], labels={"app": "web"}, affinity=apart(key))
    moved = picked(cluster)
    assert len(moved) == moves
    assert "web-3" not in moved


MERGED_AS_OLD = {"matchExpressions": [{"key": "rev", "operator": "In", "values": ["old"]}]}


@pytest.mark.parametrize(
    ("term", "rev", "moves"),
    [
        ({"matchLabelKeys": ["rev"]}, "old", 1),
        ({"matchLabelKeys": ["rev"]}, "new", 0),
        ({"mismatchLabelKeys": ["rev"]}, "old", 0),
        ({"mismatchLabelKeys": ["rev"]}, "new", 1),
        ({"matchLabelKeys": ["rev"], "labelSelector": MERGED_AS_OLD}, "relabelled", 1),
    ],
)
def test_label_keys_narrow_anti_affinity_as_they_do_for_the_scheduler(term, rev, moves):
    cluster = with_plugin("RemovePodsViolatingInterPodAntiAffinity")
    cluster.add_nodes(2)
    replica_set(cluster, "web", [0], labels={"app": "web", "rev": "old"})
    replica_set(cluster, "shy", [0], labels={"rev": rev}, affinity=apart("kubernetes.io/hostname", **term))
    assert picked(cluster) == ["shy-0"] * moves


@pytest.mark.parametrize(
    ("term", "moves"), [({}, 0), ({"namespaces": ["other"]}, 1), ({"namespaceSelector": {}}, 1)]
)
def test_anti_affinity_reaches_only_the_namespaces_that_it_names(term, moves):
    cluster = with_plugin("RemovePodsViolatingInterPodAntiAffinity")
    cluster.add_nodes(2)
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}})
    replica_set(cluster, "web", [0], namespace="other", labels={"app": "web"})
    replica_set(cluster, "shy", [0], affinity=apart("kubernetes.io/hostname", **term))
    assert picked(cluster) == ["shy-0"] * moves
    assert all("other/web-0" in reason for reason in reasons(cluster))
