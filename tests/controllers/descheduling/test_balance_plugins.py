"""The plugins that weigh nodes against each other by requests, and the checks of all plugins' arguments."""

import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from tests.controllers.descheduling.plugin_scene import picked, reasons, with_plugin
from tests.controllers.descheduling.scene import replica_set

BAND = "thresholds: {cpu: 20}\ntargetThresholds: {cpu: 50}\n"
TIERS = """
evictionOrder:
- {name: hourly, nodeSelector: {matchLabels: {billing: hourly}}}
- {name: owned, nodeSelector: {matchLabels: {billing: owned}}}
"""


@pytest.mark.parametrize(
    ("arguments", "pods", "moves"),
    [
        (BAND, [0] * 8, 3),
        (BAND, [0] * 5, 0),
        (BAND, [0] * 8 + [1] * 3, 0),
        (BAND + "numberOfNodes: 1", [0] * 8, 0),
        (BAND + "evictableNamespaces: {exclude: [default]}", [0] * 8, 0),
        ("{thresholds: {cpu: 20}, targetThresholds: {cpu: 20}, useDeviationThresholds: true}", [0] * 8, 2),
    ],
)
def test_low_node_utilization_moves_pods_until_the_full_node_is_at_its_target(arguments, pods, moves):
    cluster = with_plugin("LowNodeUtilization", arguments)
    cluster.add_nodes(2, cpu=10)
    replica_set(cluster, "web", pods)
    assert len(picked(cluster)) == moves


def test_low_node_utilization_stops_when_the_empty_nodes_would_pass_the_target():
    cluster = with_plugin("LowNodeUtilization", BAND)
    cluster.add_nodes(2, cpu=10)
    replica_set(cluster, "web", [0] * 10 + [1] * 2)
    assert len(picked(cluster)) == 3
    assert "cpu requested on node node-0 is 100%, above the threshold of 50%" in reasons(cluster)


@pytest.mark.parametrize(("busy", "expected"), [(6, ["small-0"]), (8, []), (1, [])])
def test_high_node_utilization_empties_a_node_into_a_busy_one_with_room(busy, expected):
    cluster = with_plugin("HighNodeUtilization", "thresholds: {nvidia.com/gpu: 25}")
    cluster.add_nodes(3, gpu=8)
    replica_set(cluster, "small", [0], gpu=1)
    replica_set(cluster, "big", [1], gpu=busy)
    assert picked(cluster) == expected


@pytest.mark.parametrize(
    ("arguments", "room", "expected"),
    [
        ("{}", 10, ["cruncher-0"]),
        ("{}", 4, ["slight-0"]),
        ("{}", 0, []),
        ("nodeFit: false", 4, ["cruncher-0"]),
        ("imbalanceThreshold: 0.4", 10, []),
        ("minImprovementThreshold: 0.4", 10, []),
        ("paused: true", 10, []),
        ("dryRun: true", 10, []),
        ("podSelectors: [{selector: {matchLabels: {app: other}}}]", 10, []),
        ("nodeSelector: {matchLabels: {pool: other}}", 10, []),
    ],
)
def test_fragmentation_aware_moves_the_pod_that_tilts_a_node(arguments, room, expected):
    cluster = with_plugin("FragmentationAware", arguments)
    cluster.add_nodes(1, cpu=10, memory="10Gi")
    cluster.add_nodes(1, cpu=room, memory="10Gi")
    replica_set(cluster, "even", [0], cpu=2, memory="2Gi")
    replica_set(cluster, "slight", [0], cpu=1)
    replica_set(cluster, "cruncher", [0], cpu=6)
    assert picked(cluster) == expected


@pytest.mark.parametrize(
    ("arguments", "room", "moves", "cordoned"),
    [
        ("", 3, 2, False),
        ("", 1, 0, False),
        ("mode: DrainNode\nautoCordon: true", 3, 0, False),
        ("mode: DrainNode\nautoCordon: true", 4, 3, True),
        ("mode: DrainNode\nautoCordon: true\ndryRun: true", 4, 0, False),
        ("mode: DrainNode", 4, 3, False),
    ],
)
def test_custom_priority_moves_pods_only_to_a_later_tier(arguments, room, moves, cordoned):
    cluster = with_plugin("CustomPriority", TIERS + arguments)
    [hourly] = cluster.add_nodes(1, labels={"billing": "hourly"})
    cluster.add_nodes(1, cpu=room, labels={"billing": "owned"})
    cluster.add_nodes(1)
    replica_set(cluster, "web", [0, 0, 0, 1, 2])
    moved = picked(cluster, rounds=1)
    assert len(moved) == moves
    assert set(moved) <= {"web-0", "web-1", "web-2"}
    assert hourly.object.spec.unschedulable == cordoned


def scaling_down(arguments):
    cluster = with_plugin(
        "ScaleDownBinPack", "podSelectors: [{selector: {matchLabels: {app: web}}}]\n" + arguments
    )
    cluster.add_nodes(3)
    others = replica_set(cluster, "other", [0, 0, 2])
    return cluster, replica_set(cluster, "web", [0, 1, 2], labels={"app": "web"}), others


def test_scale_down_bin_pack_ranks_first_the_pod_that_is_alone_and_writes_that_once():
    cluster, web, others = scaling_down("")
    assert picked(cluster) == []
    assert [pod.annotations[keys.POD_DELETION_COST] for pod in web] == ["2", "0", "1"]
    assert not any(keys.POD_DELETION_COST in pod.annotations for pod in others)
    assert sum(write.component == "descheduler" for write in cluster.writes) == 3


def test_scale_down_bin_pack_evicts_the_first_of_its_ranking():
    cluster, _, _ = scaling_down("strategy: EvictDirectly\nmaxPodsToEvict: 2")
    assert picked(cluster, rounds=1) == ["web-1", "web-2"]


@pytest.mark.parametrize(
    ("arguments", "pods", "taints", "moves"),
    [
        ("{}", [0, 0, 0], [], 2),
        ("{}", [0, 0, 0, 0], [], 2),
        ("{}", [0, 0, 1, 2], [], 0),
        ("{}", [0, 0, 0], ["repair"], 0),
        ("excludeOwnerKinds: [ReplicaSet]", [0, 0, 0], [], 0),
    ],
)
def test_duplicates_beyond_a_fair_share_move(arguments, pods, taints, moves):
    cluster = with_plugin("RemoveDuplicates", arguments)
    cluster.add_nodes(1)
    cluster.add_nodes(2, taints=taints)
    replica_set(cluster, "web", pods)
    replica_set(cluster, "other", [0])
    assert len(picked(cluster)) == moves


@pytest.mark.parametrize(
    ("arguments", "when", "pods", "room", "moves"),
    [
        ("{}", "DoNotSchedule", [0, 0, 1, 1, 1], 8, 2),
        ("{}", "DoNotSchedule", [0, 1, 2], 8, 0),
        ("{}", "DoNotSchedule", [0, 0, 1, 1, 2], 1, 0),
        ("topologyBalanceNodeFit: false", "DoNotSchedule", [0, 0, 1, 1, 2], 1, 1),
        ("{}", "ScheduleAnyway", [0, 1], 8, 0),
        ("constraints: [ScheduleAnyway]", "ScheduleAnyway", [0, 1], 8, 1),
    ],
)
def test_the_fewest_pods_move_to_restore_a_spread(arguments, when, pods, room, moves):
    cluster = with_plugin("RemovePodsViolatingTopologySpreadConstraint", arguments)
    cluster.add_nodes(2, labels={"zone": "a"})
    cluster.add_nodes(1, cpu=room, labels={"zone": "b"})
    cluster.add_nodes(1)
    spread = {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": when}
    spread["labelSelector"] = {"matchLabels": {"app": "web"}}
    replica_set(cluster, "web", pods, labels={"app": "web"}, topologySpreadConstraints=[spread])
    assert len(picked(cluster)) == moves


@pytest.mark.parametrize(("label_keys", "moves"), [([], 0), (["rev"], 2)])
def test_match_label_keys_spread_each_revision_on_its_own(label_keys, moves):
    cluster = with_plugin("RemovePodsViolatingTopologySpreadConstraint")
    cluster.add_nodes(2)
    spread = {"topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "matchLabelKeys": label_keys}
    spread["labelSelector"] = {"matchLabels": {"app": "web"}}
    for node, rev in enumerate(["old", "new"]):
        labels = {"app": "web", "rev": rev}
        replica_set(cluster, rev, [node] * 2, labels=labels, topologySpreadConstraints=[spread])
    assert len(picked(cluster, rounds=1)) == moves


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("LowNodeLoad", "{}", "lowThresholds and highThresholds are required"),
        (
            "LowNodeLoad",
            "{lowThresholds: {cpu: 80}, highThresholds: {cpu: 30}}",
            "cpu is higher in lowThresholds",
        ),
        ("LowNodeLoad", "{lowThresholds: {cpu: 30}, highThresholds: {cpu: 130}}", "highThresholds"),
        ("LowNodeLoad", "nodePools: [{lowThresholds: {cpu: 30}}]", "not in highThresholds"),
        ("LowNodeUtilization", BAND + "metricsUtilization: {metricsServer: true}", "metricsUtilization"),
        ("HighNodeUtilization", "thresholds: {}", "thresholds must name"),
        ("CustomPriority", "{}", "evictionOrder needs two"),
        ("CustomPriority", "evictionOrder: [{name: a, keepThreshold: {cpu: 1}}]", "keepThreshold"),
        ("CustomPriority", TIERS + "autoCordon: true", "autoCordon needs"),
        ("ScaleDownBinPack", "strategy: EvictDirectly", "needs maxPodsToEvict"),
        ("FragmentationAware", "podSelectors: [{selector: {matchLabel: {a: b}}}]", "matchLabel"),
        ("PodLifeTime", "{}", "maxPodLifeTimeSeconds"),
        ("RemovePodsHavingTooManyRestarts", "podRestartThreshold: 0", "podRestartThreshold"),
        ("RemovePodsViolatingNodeAffinity", "{}", "nodeAffinityType"),
        ("RemovePodsViolatingNodeTaints", "{includedTaints: [a], excludedTaints: [b]}", "not both"),
    ],
)
def test_a_bad_or_unbuilt_argument_is_refused_by_name(name, arguments, named):
    with pytest.raises(PumiceError, match=f"{name}.*{named}"):
        with_plugin(name, arguments)
