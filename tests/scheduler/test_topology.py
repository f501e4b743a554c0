"""A gang keeps to one domain of the network, however it comes by its room."""

import random
from collections import defaultdict

import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.defragment.search import search
from pumice.defragment.settings import Settings
from pumice.scheduler.config import parse_config
from pumice.simulator.faults import Faults
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.scattered import MIGRATION, scatter

CONFIG = """
actions: enqueue, allocate, backfill, preempt
tiers:
  - plugins: [{name: priority}, {name: gang, enablePreemptable: false}, {name: conformance}]
  - plugins:
      - {name: sla, arguments: {sla-waiting-time: 10m}}
      - {name: predicates}
      - name: network-topology-aware
        arguments: {hypernode.binpack.resources: nvidia.com/gpu}
"""
RACK, SPINE = {"mode": "hard", "highestTierName": "rack"}, {"mode": "hard", "highestTierAllowed": 2}


def network(size=2, config=CONFIG, **options):
    """Racks a and b under one spine, and c and d under another. Their nodes are a-0, a-1 and so on."""
    cluster = Cluster(config, **options)
    for rack in "abcd":
        cluster.add_nodes(size, prefix=rack, gpu=8)
        cluster.apply(manifests.hypernode(rack, pattern=f"^{rack}-", tier_name="rack"))
    for spine in ("ab", "cd"):
        cluster.apply(manifests.hypernode(spine, 2, children=spine, tier_name="spine"))
    cluster.add_priority_class("high", 100)
    return cluster


def submit(cluster, name, pods, wish=RACK, gpu=8, **options):
    return cluster.submit(name, pods, gpu=gpu, job_spec={"networkTopology": wish}, **options)


def partitioned(cluster, name, parts, size, wish=None, gpu=8, **options):
    policy = {"totalPartitions": parts, "partitionSize": size, "networkTopology": RACK}
    task = manifests.task("worker", parts * size, gpu=gpu, task_spec={"partitionPolicy": policy})
    return cluster.submit(name, tasks=[task], job_spec=wish and {"networkTopology": wish}, **options)


def occupy(cluster, *nodes, gpu=8, **options):
    gangs = [
        cluster.add_gang(f"on-{node}", gpu=gpu, nodeSelector={"kubernetes.io/hostname": node}, **options)
        for node in nodes
    ]
    cluster.advance(5)
    return gangs


def racks(gang):
    return "".join(node[0] for node in gang.nodes)


def test_a_gang_takes_the_lowest_and_fullest_domain_that_holds_it():
    cluster = network(3)
    occupy(cluster, "a-0", "a-1", "c-0")
    job = submit(cluster, "j", 2, SPINE)
    cluster.advance(5)
    assert racks(job) == "cc"


def test_a_gang_with_pods_to_spare_prefers_a_domain_for_all_of_them():
    cluster = network(3)
    occupy(cluster, "a-0")
    job = submit(cluster, "j", 3, min_available=1)
    cluster.advance(5)
    assert racks(job) == "bbb"


def test_a_hard_gang_waits_and_says_what_the_largest_rack_lacks():
    cluster = network(8)
    *_, last = occupy(cluster, "a-0", "a-1", "a-2", "b-0", "b-1", "b-2", "c-0", "c-1", "c-2", "d-0", "d-1")
    job = submit(cluster, "j", 8)
    cluster.advance(5)
    assert (job.bound, job.waiting_reason) == (0, "Unschedulable")
    assert "there is room for 6. The largest rack has 48 free GPUs, 64 needed." in job.waiting_on
    for pod in (*last.pods, cluster.get("Pod", "on-d-0-0")):
        cluster.delete(pod, grace=0)
    cluster.advance(1)
    assert racks(job) == "d" * 8


@pytest.mark.parametrize(("pods", "expected"), [(2, "aa"), (3, "aab"), (5, "aabbc")])
def test_a_soft_gang_rises_only_as_far_as_it_must(pods, expected):
    cluster = network()
    job = submit(cluster, "j", pods, RACK | {"mode": "soft"})
    cluster.advance(5)
    assert racks(job) == expected


def test_a_replacement_rejoins_its_gang_after_a_restart_or_waits():
    cluster = network(3)
    occupy(cluster, "c-0")
    job = submit(cluster, "j", 2)
    cluster.advance(5)
    cluster.restart()
    node = cluster.patch(cluster.get("Node", job.nodes[0]), {"spec": {"unschedulable": True}})
    cluster.delete(job.pods[0], grace=0)
    cluster.advance("1m")
    assert racks(job) == "c"
    assert '9 node(s) were outside the gang\'s rack "c"' in job.waiting_on
    cluster.patch(node, {"spec": {"unschedulable": False}})
    cluster.advance(5)
    assert racks(job) == "cc"


def test_partitions_take_racks_inside_their_gangs_spine():
    cluster = network(3)
    occupy(cluster, "a-0", "a-1")  # Its spine has four free nodes too, but not two in each rack.
    job = partitioned(cluster, "j", 2, 2, SPINE)
    cluster.advance(5)
    assert racks(job) == "ccdd"


def test_a_partition_that_no_rack_holds_says_so():
    cluster = network()
    job = partitioned(cluster, "j", 1, 3)
    cluster.advance(5)
    assert job.bound == 0
    assert "the largest rack has 16 free GPUs, 24 needed." in job.waiting_on


@pytest.mark.parametrize(("packs", "rack"), [("true", "d"), ("false", "a")])
def test_ordinary_pods_are_packed(packs, rack):
    cluster = network(config=CONFIG.replace("gpu}", f"gpu, hypernode.binpack.normal-pod.enable: {packs}}}"))
    occupy(cluster, "d-0")
    job = cluster.submit("j", gpu=8)
    cluster.advance(5)
    assert racks(job) == rack


@pytest.mark.parametrize(
    ("config", "wish", "cause"),
    [
        (None, RACK, 'needs the plugin "network-topology-aware"'),
        (CONFIG, {"highestTierName": "row"}, 'no HyperNode has the tierName "row"'),
        (CONFIG, {"highestTierAllowed": 0}, "no HyperNode has a tier of 0 or lower"),
    ],
)
def test_a_hard_wish_that_means_nothing_waits_and_says_so(config, wish, cause):
    cluster = network(config=config)
    gang = cluster.add_gang("g", 2, gpu=1, group_spec={"networkTopology": wish})
    cluster.advance(5)
    assert (gang.bound, gang.waiting_reason) == (0, "Unresolvable")
    assert cause in gang.waiting_on


def test_a_new_hypernode_starts_the_gang_that_waited_for_it():
    cluster = network()
    job = submit(cluster, "j", 3)
    cluster.add_nodes(3, prefix="e", gpu=8)
    cluster.advance(5)
    assert job.bound == 0
    cluster.apply(manifests.hypernode("e", pattern="^e-"))
    cluster.advance(1)
    assert racks(job) == "eee"


def test_a_weight_for_an_unlisted_resource_is_refused():
    with pytest.raises(PumiceError, match="has no effect unless"):
        parse_config(CONFIG.replace("resources: nvidia.com/gpu", "resources.nvidia.com/gpu: 2"))


def test_preemption_evicts_only_where_the_whole_gang_then_fits():
    cluster = network()
    occupy(cluster, "a-0", "b-0", "d-0", priority_class="high")
    low = occupy(cluster, "a-1", "c-0", "c-1", "d-1")
    job = submit(cluster, "j", 2, priority_class="high")
    cluster.advance("2m")
    assert racks(job) == "cc"
    assert [racks(gang) for gang in low] == ["a", "", "", "d"]


def test_preemption_prefers_the_domain_that_needs_fewest_victims():
    cluster = network()
    low = occupy(cluster, "a-0", "a-1", "b-0", "b-1", "c-0", "d-0", "d-1")
    job = submit(cluster, "j", 2, priority_class="high")
    cluster.advance("2m")
    assert (racks(job), "".join(map(racks, low))) == ("cc", "aabbdd")


def test_nothing_is_evicted_if_no_domain_can_be_cleared():
    cluster = network()
    occupy(cluster, "a-0", "b-0", "c-0", "d-0", priority_class="high")
    low = occupy(cluster, "a-1", "b-1", "c-1", "d-1")
    job = submit(cluster, "j", 2, priority_class="high")
    cluster.advance("2m")
    assert (job.bound, "".join(map(racks, low))) == (0, "abcd")
    assert "It cannot preempt" in job.waiting_on


def test_preemption_clears_a_rack_for_each_partition():
    cluster = network()
    occupy(cluster, "a-0", "c-0", priority_class="high")
    low = occupy(cluster, "b-0", "b-1", "c-1", "d-0", "d-1")
    job = partitioned(cluster, "j", 2, 2, priority_class="high")
    cluster.advance("2m")
    assert racks(job) in ("bbdd", "ddbb")
    assert "".join(map(racks, low)) == "c"


def test_room_is_held_in_one_domain():
    cluster = network()
    occupy(cluster, "a-0", "a-1", "b-0", "b-1", "d-0", "d-1")
    occupy(cluster, "c-0", runs_for="20m")
    job = submit(cluster, "j", 2)
    cluster.advance("11m")
    late = cluster.submit("late", gpu=8)
    cluster.advance("10m")
    assert (racks(job), late.bound) == ("cc", 0)


def migrate(cluster, pod):
    spec = {"podRef": {"namespace": pod.namespace, "name": pod.name}, "mode": "ReservationFirst", "ttl": "5m"}
    kind = {"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "PodMigrationJob"}
    return cluster.apply({**kind, "metadata": {"name": "move"}, "spec": spec})


def movable(how):
    return {"annotations": {keys.MIGRATE: how, keys.EVICT: "true"}}


@pytest.mark.parametrize(("size", "phase"), [(3, "Succeeded"), (2, "Failed")])
def test_a_member_migrates_only_within_its_gangs_domain(size, phase):
    cluster = network(size)
    job = submit(cluster, "j", 2, **movable("member"))
    cluster.advance(5)
    occupy(cluster, "c-0", "d-0")
    before = job.nodes
    move = migrate(cluster, job.pods[0])
    cluster.advance("6m")
    assert (move.phase, racks(job), job.nodes != before) == (phase, "aa", phase == "Succeeded")


def test_a_whole_gang_migrates_to_one_other_domain():
    cluster = network()
    job = submit(cluster, "j", 2, **movable("gang"))
    cluster.advance(5)
    occupy(cluster, "b-0", "c-0")
    move = migrate(cluster, job.pods[0])
    cluster.advance("3m")
    assert (move.phase, racks(job)) == ("Succeeded", "dd")


def defragment(cluster):
    cluster.advance("6m")
    plan = search(cluster.scheduler.placement, Settings(migration=MIGRATION), cluster.now).plan
    return plan and ([held.node for held in plan.holds], [(m.source, m.target) for m in plan.moves])


def test_defragment_clears_one_domain():
    cluster = Cluster(CONFIG)
    scatter(cluster, [], [8], [3], [2], [5])
    for name, nodes in {"a": ("node-0", "node-1"), "b": ("node-2", "node-3")}.items():
        cluster.apply(manifests.hypernode(name, nodes=nodes, tier_name="rack"))
    cluster.patch(cluster.get("Pod", "n1-0-worker-0"), {"metadata": {"labels": {keys.PREEMPTABLE: "false"}}})
    submit(cluster, "j", 2)
    held, moves = defragment(cluster)
    assert sorted(held) == sorted(source for source, _ in moves) == ["node-2", "node-3"]


@pytest.mark.parametrize(("mode", "planned"), [("hard", False), ("soft", True)])
def test_defragment_moves_no_member_out_of_its_domain(mode, planned):
    cluster = network()
    submit(cluster, "pair", 2, RACK | {"mode": mode}, gpu=5, **movable("member"))
    cluster.advance(5)
    occupy(cluster, "b-0", "b-1", "c-0", "c-1", "d-0", "d-1", gpu=3, priority_class="high")
    cluster.submit("big", gpu=8)
    assert bool(defragment(cluster)) == planned


def spans(cluster):
    """From the API objects alone: the hard gangs and partitions that are in more than one domain."""
    found = defaultdict(set)
    for stored in cluster.server[Pod].values():
        pod, node = stored.object, stored.document["spec"].get("nodeName")
        if node and not (pod.finished or pod.terminating):
            group = pod.annotations[keys.GROUP_NAME]
            if "rack" in group:
                found[group].add(node[0])
            if "spine" in group:
                found[group].add(node[0] in "ab")
            if "parts" in group:
                found[group, pod.labels["volcano.sh/partition-id"]].add(node[0])
    return {unit: homes for unit, homes in found.items() if len(homes) > 1}, len(found)


@pytest.mark.parametrize("seed", range(4))
def test_no_hard_gang_or_partition_ever_spans_domains(seed):
    chance = random.Random(seed)
    cluster, seen = network(3, faults=Faults.everything(seed)), 0
    for turn in range(16):
        options = {"gpu": chance.choice((2, 4, 8)), "priority_class": chance.choice((None, "high"))}
        pods, runs = chance.randint(2, 4), {"runs_for": f"{chance.randint(20, 200)}s"}
        match chance.randrange(5):
            case 0:
                submit(
                    cluster, f"rack-{turn}", pods, min_available=chance.randint(1, pods), **options, **runs
                )
            case 1:
                submit(cluster, f"spine-{turn}", pods + 1, SPINE, **options, **runs)
            case 2:
                partitioned(cluster, f"parts-{turn}", 2, 2, **options)
            case 3:
                partitioned(cluster, f"spine-parts-{turn}", 2, 2, SPINE, **options)
            case 4:
                cluster.submit(f"plain-{turn}", pods, **options, **runs)
        if bound := [pod for pod in cluster.list("Pod") if pod.node]:
            cluster.delete(chance.choice(bound), grace=chance.choice((0, 5)))
        for _ in range(30):
            cluster.advance(0.5)
            wrong, units = spans(cluster)
            assert not wrong
            seen = max(seen, units)
    assert seen >= 3


@pytest.mark.parametrize(
    ("tier", "wish"),
    [
        (" 1", {"highestTierAllowed": 1}),
        ("rack", {"highestTierName": "rack"}),
        ("rakc", {"highestTierName": "rakc"}),
    ],
)
def test_a_plain_pod_names_its_tier_by_annotation_and_waits_if_there_is_none(tier, wish):
    cluster = network()
    pod = cluster.add_pod("p", gpu=8, annotations={keys.TOPOLOGY_HIGHEST_TIER: tier})
    cluster.advance(5)
    assert pod.group.spec["networkTopology"] == {"mode": "hard", **wish}
    assert "rakc" in pod.waiting_on if tier == "rakc" else pod.running
