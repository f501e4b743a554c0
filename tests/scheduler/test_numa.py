from itertools import combinations
from random import Random

import pytest

from pumice.api import keys
from pumice.api.volcano.numa import BEST_EFFORT, RESTRICTED
from pumice.api.volcano.numa import SINGLE_NUMA_NODE as SINGLE
from pumice.scheduler.plugins.numa.layout import take
from pumice.simulator.faults import Faults
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.evictions import evicted
from tests.support.numa import CONFIG, guaranteed, numatopology
from tests.support.plane import eventually

FULL = "didn't have enough free CPUs within their NUMA policy"


@pytest.fixture
def cluster():
    """Its node has CPU to spare, so that only the NUMA nodes refuse."""
    cluster = Cluster(CONFIG)
    cluster.add_node("n", cpu=64)
    return cluster


def place(cluster, name, *cpus, policy=None, **options):
    pod = cluster.add_pod(name, **guaranteed(*cpus, policy=policy), **options)
    cluster.advance("5s")
    return pod


@pytest.mark.parametrize(
    ("policy", "free", "cpus", "fits"),
    [
        (SINGLE, "0-15", [8], True),
        (SINGLE, "0-15", [9], False),
        (SINGLE, "0-15", [8, 8], True),
        (SINGLE, "0-15", [5, 5, 5], False),
        (SINGLE, "0-15", ["9500m"], True),
        (SINGLE, "4-11", [5], False),
        (RESTRICTED, "4-11", [5], False),
        (RESTRICTED, "2-13", [12], True),
        (RESTRICTED, "2-13", [13], False),
        (BEST_EFFORT, "4-11", [8], True),
        (BEST_EFFORT, "4-11", [9], False),
        (SINGLE, "x,9-2,-1,,8-999999999", [8], True),
        (SINGLE, "lots", [1], False),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_a_pod_must_fit_its_node_s_policy_whether_or_not_it_names_it(
    cluster, policy, free, cpus, fits, named
):
    cluster.apply(numatopology("n", policy, free=free))
    assert bool(place(cluster, "p", *cpus, policy=policy if named else None).node) is fits


def test_each_node_is_counted_under_its_own_reason(cluster):
    for name in ("shared", "other", "small", "full"):
        cluster.add_node(name)
    cluster.apply(numatopology("shared", SINGLE, cpu_manager="none"))
    cluster.apply(numatopology("other", RESTRICTED))
    cluster.apply(numatopology("small", SINGLE, (4, 4)))
    cluster.apply(numatopology("full", SINGLE, free="4-11"))
    pod = place(cluster, "p", 6, policy=SINGLE)
    cluster.advance("30s")
    assert pod.waiting_on.startswith(
        f"0/5 nodes are available: 1 node(s) {FULL}, 1 node(s) had NUMA nodes too small for the pod, "
        "3 node(s) didn't have the pod's NUMA topology policy."
    )
    cluster.apply(numatopology("n", SINGLE))
    cluster.advance("1s")
    assert pod.node == "n"


def test_other_pods_and_other_nodes_are_left_alone(cluster):
    assert place(cluster, "unreported", 20).node
    topology = cluster.apply(numatopology("n", SINGLE))
    burstable = cluster.add_pod("burstable", cpu=12, annotations={keys.NUMA_POLICY: RESTRICTED})
    wide = place(cluster, "wide", 12, policy="none")
    assert burstable.node and not wide.node
    cluster.delete(topology)
    cluster.advance("1s")
    assert wide.node


def test_the_system_s_cpus_are_not_given_out(cluster):
    cluster.apply(numatopology("n", SINGLE, resReserved={"cpu": "500m"}))
    assert [bool(place(cluster, f"p{n}", cpus).node) for n, cpus in enumerate((8, 8, 7))] == [
        True,
        False,
        True,
    ]


def test_a_gang_s_members_count_at_once_and_a_failed_try_takes_nothing(cluster):
    cluster.apply(numatopology("n", SINGLE))
    three = cluster.add_gang("three", 3, **guaranteed(5))
    cluster.advance("30s")
    assert three.bound == 0
    assert FULL in three.pods[0].waiting_on
    two = cluster.add_gang("two", 2, **guaranteed(8))
    cluster.advance("5s")
    assert two.running == 2


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("exporter", ["silent", "names pods", "names none"])
def test_a_pod_counts_once_before_and_after_it_is_reported(cluster, exporter, restart):
    cluster.apply(numatopology("n", SINGLE))
    first = place(cluster, "first", 6)
    if exporter != "silent":
        holders = [(first.uid, "10-15")] if exporter == "names pods" else []
        cluster.apply(numatopology("n", SINGLE, free="0-9", holders=holders))
    if restart:
        cluster.restart()
    assert [bool(place(cluster, f"p{n}", cpus).node) for n, cpus in enumerate((8, 3, 2))] == [
        True,
        False,
        True,
    ]


def test_a_pod_that_has_ended_frees_its_cpus_before_the_exporter_says_so(cluster):
    cluster.apply(numatopology("n", SINGLE, (8,)))
    first = place(cluster, "first", 8, runs_for="20s")
    cluster.apply(numatopology("n", SINGLE, (8,), free="", holders=[(first.uid, "0-7")]))
    second = place(cluster, "second", 8)
    assert not second.node
    cluster.advance("15s")
    assert second.node


@pytest.mark.parametrize("reported", [False, True])
def test_preemption_clears_one_numa_node_and_keeps_it_for_the_claimant(cluster, reported):
    cluster.add_priority_class("high", 100)
    cluster.apply(numatopology("n", SINGLE))
    low = [place(cluster, f"low-{n}", 5, stops_after="20s") for n in range(2)]
    if reported:
        holders = [(low[0].uid, "0-4"), (low[1].uid, "8-12")]
        cluster.apply(numatopology("n", SINGLE, free="5-7,13-15", holders=holders))
    high = cluster.add_gang("high", 1, priority_class="high", **guaranteed(8))
    cluster.advance("5s")
    small = [place(cluster, f"small-{n}", 3) for n in range(2)]
    assert (high.bound, [bool(pod.node) for pod in small]) == (0, [True, False])
    cluster.advance("2m")
    assert (high.running, len(evicted(cluster))) == (1, 1)


def test_a_task_s_policy_takes_it_to_the_node_where_it_spans_least(cluster):
    cluster.add_node("whole")
    cluster.apply(numatopology("n", BEST_EFFORT, free="4-11"))
    cluster.apply(numatopology("whole", BEST_EFFORT, free="0-7"))
    job = cluster.submit("solver", task_spec={"topologyPolicy": BEST_EFFORT}, **guaranteed(6))
    cluster.advance("5s")
    assert job.pods[0].node == "whole"


@pytest.mark.parametrize("seed", range(3))
def test_no_numa_node_is_overbooked_under_faults_and_every_gang_runs(seed):
    random, cluster = Random(seed), Cluster(CONFIG, Faults.everything(seed))
    cluster.add_priority_class("high", 100)
    nodes = [node.name for node in cluster.add_nodes(3)]
    for name in nodes:
        cluster.apply(numatopology(name, SINGLE))
    jobs = []
    for n in range(40):
        if n < 10:
            options = {"priority_class": random.choice(["high", None]), **guaranteed(5, policy=SINGLE)}
            jobs.append(cluster.submit(f"j{n}", random.randint(1, 4), runs_for="30s", **options))
        cluster.advance("5s")
        live = [pod.node for pod in cluster.list("Pod") if not pod.object.finished]
        assert all(live.count(name) <= 2 for name in nodes)
    cluster.inject()
    cluster.advance("15m")
    assert {job.phase for job in jobs} == {"Completed"}


def test_cpus_come_from_the_narrowest_set_with_the_lowest_mask():
    random = Random(0)
    for _ in range(500):
        free = tuple(random.randint(0, 8) for _ in range(5))
        cpus = random.randint(1, sum(free))
        sets = (s for width in range(1, 6) for s in combinations(range(5), width))
        best = min((s for s in sets if sum(free[n] for n in s) >= cpus), key=lambda s: (len(s), s[::-1]))
        left = take((8,) * 5, free, cpus)
        assert (tuple(n for n in range(5) if left[n] != free[n]), sum(left)) == (best, sum(free) - cpus)


def test_reports_and_oversubscription_reach_the_scheduler_from_a_real_api_server(plane, tmp_path):
    (config := tmp_path / "scheduler.yaml").write_text(CONFIG)
    plane.use_crds("pumice")
    plane.create(manifests.node("numa", cpu=4))
    plane.patch("Node", "numa", {"spec": {"taints": []}})
    plane.create(numatopology("numa", SINGLE, free="4-11"))
    plane.patch("Node", "numa", {"metadata": {"annotations": {keys.OVERSUBSCRIPTION_CPU: "2000"}}})
    plane.run_pumice("--scheduler-conf", config)
    plane.create(manifests.pod("solver", namespace=plane.namespace, **guaranteed(6, policy=SINGLE)))
    eventually(lambda: FULL in str(plane.get("Pod", "solver")["status"]))
    plane.patch("Numatopology", "numa", {"spec": {"numares": {"cpu": {"allocatable": "0-11"}}}})
    eventually(lambda: plane.get("Pod", "solver")["spec"].get("nodeName") == "numa")


@pytest.mark.parametrize(("config", "retries"), [(CONFIG, 1), (None, 0)], ids=["with it", "without it"])
def test_a_report_wakes_gangs_only_for_the_plugin(cluster, config, retries):
    cluster.configure(config or "actions: enqueue, allocate\ntiers: [{plugins: [{name: predicates}]}]")
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "absent"}}}
    cluster.add_gang(
        "picky", affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    )
    cluster.advance("5s")
    gang = cluster.scheduler.state.gangs["default/picky"]
    before = gang.failures
    cluster.apply(numatopology("n", SINGLE))
    cluster.advance("5s")
    assert gang.failures - before == retries
