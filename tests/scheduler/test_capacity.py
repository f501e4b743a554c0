"""The capacity plugin, and what it shares with proportion: admission, guarantees and oversized jobs."""

import random

import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.scheduler.config import parse_config
from pumice.scheduler.placing.placement import Placement
from pumice.simulator.invariants import Violation
from tests.support.cluster import Cluster
from tests.support.evictions import evicted

GPU = keys.GPU
TREE = "capacity, enableHierarchy: true"
both = pytest.mark.parametrize("plugin", ["capacity", "proportion"])


def config(plugin=TREE, actions="reclaim"):
    return f"""
actions: enqueue, allocate, backfill, {actions}
tiers:
  - plugins: [{{name: priority}}, {{name: gang, enablePreemptable: false, enableReclaimable: false}}]
  - plugins: [{{name: overcommit}}, {{name: predicates}}, {{name: {plugin}}}]
"""


def gpus(count):
    return {GPU: str(count)}


def start(plugin=TREE, actions="reclaim", nodes=4):
    cluster = Cluster(config(plugin, actions))
    cluster.add_nodes(nodes, gpu=8)
    return cluster


def run(cluster, name, pods=1, **options):
    job = cluster.submit(name, pods, **options)
    cluster.advance("1m")
    return job


def fill(cluster, queue, count):
    return run(cluster, f"{queue}-fill", count, min_available=1, gpu=1, queue=queue)


def problem(cluster, name):
    return cluster.get("Queue", name).annotations.get(keys.SCHEDULING_PROBLEM, "")


def state_of(job):
    return job.status["state"]["message"]


def test_capacity_and_proportion_exclude_each_other():
    with pytest.raises(PumiceError, match="keep one of them"):
        parse_config(config("capacity}, {name: proportion"))


@pytest.mark.parametrize("plugin", [TREE, "capacity", "proportion"])
@pytest.mark.parametrize("actions", ["reclaim", "preempt"])
def test_an_entitled_job_is_admitted_to_a_full_tree_only_if_it_can_reclaim(plugin, actions):
    cluster = start(plugin, actions)
    cluster.add_queue("root", capability=gpus(32))
    for name in "ab":
        cluster.add_queue(name, deserved=gpus(16))
    hogs = [cluster.submit(f"hog-{index}", gpu=8, queue="a") for index in range(4)]
    cluster.advance(10)
    job = run(cluster, "job", gpu=8, queue="b")
    reclaimed = int(actions == "reclaim")
    assert (len(job.pods), job.running, len(evicted(cluster))) == (reclaimed,) * 3
    assert sum(hog.running for hog in hogs) == 4 - reclaimed
    assert run(cluster, "greedy", 2, gpu=8, queue="b").pods == []
    cluster.assert_no_writes("5m")


@both
def test_an_urgent_job_is_admitted_to_a_full_queue_to_preempt(plugin):
    cluster = start(plugin, "preempt", nodes=1)
    cluster.add_priority_class("high", 100)
    cluster.add_queue("a", capability=gpus(8))
    run(cluster, "low", gpu=8, queue="a")
    assert run(cluster, "equal", gpu=8, queue="a").pods == []
    assert run(cluster, "urgent", gpu=8, queue="a", priority_class="high").running == 1
    assert run(cluster, "next", gpu=8, queue="a", priority_class="high").pods == []


@both
def test_jobs_that_no_node_can_hold_keep_no_quota_and_start_on_a_larger_one(plugin):
    cluster = Cluster(config(plugin))
    cluster.add_nodes(3, cpu=8)
    cluster.add_queue("a", capability={"cpu": "20"})
    large = [cluster.submit(name, cpu=9, queue="a") for name in ("first", "second")]
    assert run(cluster, "small", cpu=4, queue="a").running == 1
    assert run(cluster, "other", 4, cpu=4).running == 4
    for job in large:
        assert "No node is large enough: a pod needs 9 cpu, and the largest has 8 cpu" in job.waiting_on
    cluster.assert_no_writes("5m")
    cluster.add_node("large", cpu=32)
    cluster.advance(5)
    assert [job.running for job in large] == [1, 0]
    assert "capability of 20 cpu; 13 cpu is in use" in large[1].waiting_on


@both
def test_a_guarantee_is_reported_and_ignored_until_it_can_be_met(plugin):
    cluster = start(plugin, nodes=1)
    cluster.add_queue("a", deserved=gpus(16), guarantee={"resource": gpus(16)})
    assert run(cluster, "first", gpu=8).running == 1
    assert f"guarantee of 16 {GPU} is ignored" in problem(cluster, "a")
    cluster.restart()
    cluster.assert_no_writes("5m")
    cluster.add_nodes(2, gpu=8)
    assert f"8 {GPU} beside other queues' guarantees" in state_of(run(cluster, "second", gpu=8))
    assert problem(cluster, "a") == ""


def team(cluster):
    cluster.add_queue("team", capability=gpus(8))
    for name in "ab":
        cluster.add_queue(name, parent="team")
    cluster.add_gang("first", gpu=8, queue="a")
    cluster.advance(5)
    return cluster.add_gang("second", gpu=4, queue="b")


def test_an_ancestors_capability_holds_and_only_its_release_causes_a_retry(monkeypatch):
    cluster = start()
    cluster.add_gang("elsewhere", gpu=1, runs_for="20s")
    second = team(cluster)
    cluster.advance(5)
    assert second.pods[0].object.condition("PodScheduled").reason == "QuotaExceeded"
    assert f'Queue "team", above "b", has a capability of 8 {GPU}; 8 {GPU} is in use' in second.waiting_on
    tried, place = [], Placement.place
    monkeypatch.setattr(Placement, "place", lambda *args: tried.append(args[1].name) or place(*args))
    cluster.advance(30)
    assert tried == []
    cluster.delete(cluster.get("Pod", "first-0"), grace=0)
    cluster.advance(3)
    assert (tried, second.running) == (["second"], 1)


def test_the_simulator_notices_an_ancestor_past_its_capability():
    cluster = start("capacity")
    cluster.invariants.enabled.add("ancestors")
    team(cluster)
    with pytest.raises(Violation, match="Queue team to 12"):
        cluster.advance(5)


def test_broken_queues_are_reported_and_stop_no_other():
    cluster = start()
    for name, parent in {"orphan": "gone", "x": "y", "y": "x", "inner": "root", "leaf": "inner"}.items():
        cluster.add_queue(name, parent=parent)
    causes = {"orphan": "does not exist", "x": "form a cycle", "inner": "has child queues"}
    jobs = {name: cluster.add_gang(name, gpu=8, queue=name) for name in causes}
    assert run(cluster, "sound", 3, gpu=8, queue="leaf").running == 3
    for name, cause in causes.items():
        assert cause in problem(cluster, name)
        assert cause in jobs[name].waiting_on
    cluster.assert_no_writes("5m")
    cluster.add_queue("gone")
    cluster.advance(5)
    assert (jobs["orphan"].running, problem(cluster, "orphan")) == (1, "")


@pytest.mark.parametrize(("priority", "split"), [(0, [24, 8]), (1, [0, 32])])
def test_queues_are_served_by_priority_and_then_by_share(priority, split):
    cluster = start("capacity", "preempt")
    cluster.add_queue("a", deserved=gpus(12))
    cluster.add_queue("b", deserved=gpus(4), priority=priority)
    gangs = [cluster.add_gang(name, 32, min_member=1, gpu=1, queue=name) for name in "ab"]
    cluster.advance(5)
    assert [gang.running for gang in gangs] == split


def test_nearer_relatives_give_back_first():
    cluster = start()
    cluster.add_queue("team", deserved=gpus(16))
    cluster.add_queue("far", deserved=gpus(2))
    for name in ("near", "own"):
        cluster.add_queue(name, parent="team", deserved=gpus(8))
    far, near = fill(cluster, "far", 20), fill(cluster, "near", 12)
    own = run(cluster, "own", 6, gpu=1, queue="own")
    assert (far.running, near.running, own.running) == (18, 8, 6)


@pytest.mark.parametrize(("level", "running"), [(0, 0), (1, 8)])
def test_a_queue_may_reclaim_what_its_parent_deserves(level, running):
    cluster = start(f"{TREE}, arguments: {{ancestorReclaimLevel: {level}}}", nodes=2)
    for name in ("left", "right"):
        cluster.add_queue(name, deserved=gpus(8))
        cluster.add_queue(f"{name}-leaf", parent=name)
    fill(cluster, "left-leaf", 16)
    jobs = [run(cluster, f"job-{index}", 4, gpu=1, queue="right-leaf") for index in range(3)]
    assert sum(job.running for job in jobs) == running
    cluster.assert_no_writes("5m")


def test_the_victims_queue_keeps_its_guarantee():
    cluster = start(nodes=1)
    cluster.add_queue("a", deserved=gpus(4))
    run(cluster, "whole", gpu=8, queue="a")
    cluster.add_queue("a", guarantee={"resource": gpus(4)})
    cluster.add_queue("b", deserved=gpus(4))
    assert 'the guarantee of queue "a"' in run(cluster, "job", gpu=4, queue="b").waiting_on
    assert not evicted(cluster)


@pytest.mark.parametrize("seed", range(8))
def test_random_trees_with_several_resources_settle(seed):
    rng = random.Random(seed)
    cluster = start(f"{TREE}, arguments: {{ancestorReclaimLevel: {seed % 2}}}", nodes=2)
    parents = {"p": "root", "q": "root", **{name: rng.choice(["root", "p", "q"]) for name in "abcd"}}
    for name, parent in parents.items():
        amounts = {"cpu": str(rng.choice([16, 64])), **gpus(rng.choice([4, 8]))}
        deserved = dict(rng.sample(sorted(amounts.items()), rng.randint(1, 2)))
        cluster.add_queue(name, parent=parent, deserved=deserved, capability=gpus(rng.choice([8, 12, 16])))
    jobs = []
    for index in range(12):
        size = {"cpu": rng.choice([1, 16, 32]), "gpu": rng.choice([0, 2, 4])}
        jobs.append(cluster.submit(f"job-{index}", 2, min_available=1, queue=rng.choice("abcd"), **size))
        cluster.advance(5)
    cluster.advance("5m")
    assert any(job.running for job in jobs)
    cluster.assert_no_writes("5m")


def test_a_gang_reclaims_as_soon_as_another_queue_starts_to_borrow():
    cluster = start(nodes=1)
    cluster.add_queue("owner", deserved=gpus(6))
    cluster.add_queue("other", deserved=gpus(2))
    cluster.add_queue("fixed", deserved=gpus(0), reclaimable=False)
    run(cluster, "fixed", gpu=1, queue="fixed")
    run(cluster, "within", gpu=2, queue="other")
    waiting = cluster.add_gang("waiting", gpu=6, queue="owner")
    cluster.advance(5)
    assert not waiting.running
    cluster.submit("beyond", gpu=1, queue="other")
    cluster.advance(40)
    assert waiting.running == 1


@both
def test_a_gang_reclaims_as_soon_as_its_own_queue_is_within_its_share(plugin):
    cluster = start(plugin, nodes=1)
    for name in ("owner", "other"):
        cluster.add_queue(name, deserved=gpus(4))
    fill(cluster, "other", 7)
    cluster.submit("brief", gpu=1, queue="owner", runs_for="10s")
    cluster.advance(2)
    waiting = cluster.add_gang("waiting", gpu=4, queue="owner")
    cluster.advance(5)
    assert not evicted(cluster)
    cluster.advance(40)
    assert waiting.running == 1
