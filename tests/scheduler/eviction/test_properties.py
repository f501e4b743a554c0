"""Random queues and workloads. The simulator checks capabilities and protections after every step."""

from collections import Counter
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pumice.api.keys import GPU, GROUP_NAME
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster
from tests.support.evictions import EXEMPT, config, evicted

EXAMPLES = 10
SHARES = ["name: proportion", "name: capacity, enableHierarchy: true"]
LEAVES = ("a", "b", "c")

amount = st.integers(1, 12)
nodes = st.lists(st.sampled_from([2, 4, 8]), min_size=1, max_size=3)
queue = st.fixed_dictionaries(
    {"weight": st.integers(1, 3), "deserved": amount, "parent": st.sampled_from(["root", "team"])},
    optional={"capability": amount},
)
trees = st.fixed_dictionaries(
    {"team": st.fixed_dictionaries({"deserved": amount}, optional={"capability": amount})}
    | dict.fromkeys(LEAVES, queue)
)
sizes = st.sampled_from([1, 1, 2, 4])
gang = st.fixed_dictionaries(
    {
        "pods": st.integers(1, 4),
        "gpu": sizes,
        "spare": st.integers(0, 3),
        "queue": st.sampled_from(LEAVES),
        "priority": st.integers(0, 2),
        "exempt": st.sampled_from([False, False, False, True]),
    }
)
actions = st.sampled_from(["preempt, reclaim", "gangreclaim, gangpreempt"])


def build(actions, shares, gpus, tree, faults=None):
    cluster = Cluster(config(actions, shares), faults)
    for priority in range(3):
        cluster.add_priority_class(f"p{priority}", priority)
    for gpu in gpus:
        cluster.add_nodes(1, gpu=gpu)
    for name, spec in tree.items():
        amounts = {key: {GPU: str(spec[key])} for key in ("deserved", "capability") if key in spec}
        cluster.add_queue(name, **spec | amounts)
    return cluster


def options(spec):
    return {
        "gpu": spec["gpu"],
        "cpu": None,
        "queue": spec["queue"],
        "priority_class": f"p{spec['priority']}",
        "annotations": EXEMPT if spec["exempt"] else {},
        "stops_after": "3s",
    }


def least(spec):
    return max(spec["pods"] - spec["spare"], 1)


def fits(sizes, free):
    """By trying every assignment."""
    for choice in product(free, repeat=len(sizes)):
        taken = Counter()
        for node, size in zip(choice, sizes, strict=True):
            taken[node] += size
        if all(amount <= free[node] for node, amount in taken.items()):
            return True
    return False


@pytest.mark.parametrize("shares", SHARES)
@settings(max_examples=EXAMPLES)
@given(actions, nodes, trees, st.lists(gang, min_size=3, max_size=7), st.none() | st.integers(0, 1000))
def test_jobs_that_come_back_after_each_eviction_settle(shares, actions, gpus, tree, specs, seed):
    cluster = build(actions, shares, gpus, tree, None if seed is None else Faults.everything(seed))
    jobs = []
    for index, spec in enumerate(specs):
        jobs.append(cluster.submit(f"j{index}", spec["pods"], min_available=least(spec), **options(spec)))
        cluster.advance(2 + 8 * (index % 2))
    cluster.inject()
    cluster.advance("5m")
    before = len(cluster.writes)
    cluster.advance("3m")
    assert cluster.writes[before:] == []
    assert not any(pod.annotations.items() >= EXEMPT.items() for pod in evicted(cluster))
    assert not any("Room is held" in job.waiting_on for job in jobs)


@settings(max_examples=3 * EXAMPLES)
@given(
    st.sampled_from(["preempt", "gangpreempt"]),
    nodes,
    st.lists(gang, min_size=2, max_size=6),
    st.lists(sizes, min_size=1, max_size=3),
    st.none() | amount,
)
def test_a_gang_preempts_exactly_if_it_can_and_needs_each_victim(action, gpus, specs, wanted, capability):
    cluster = build(action, "name: capacity", gpus, {"a": {"capability": capability} if capability else {}})
    size, open_to_it = {}, set()
    for index, spec in enumerate(specs):
        spec |= {"queue": "a"}
        low = cluster.add_gang(f"g{index}", spec["pods"], min_member=least(spec), **options(spec))
        cluster.advance(10)
        size |= {pod.name: spec["gpu"] for pod in low.pods}
        open_to_it |= {pod.name for pod in low.pods if spec["priority"] < 2 and not spec["exempt"]}
    for pod in cluster.list("Pod"):
        if not pod.node:
            cluster.delete(pod)
    cluster.advance(10)
    running, before = {pod.name: pod.node for pod in cluster.list("Pod")}, len(evicted(cluster))

    def starts_without(gone):
        free = {f"node-{index}": gpu for index, gpu in enumerate(gpus)}
        for name in running.keys() - gone:
            free[running[name]] -= size[name]
        used = sum(size[name] for name in running.keys() - gone)
        return (not capability or used + sum(wanted) <= capability) and fits(wanted, free)

    high = cluster.add_gang(
        "high", [{"gpu": gpu} for gpu in wanted], cpu=None, queue="a", priority_class="p2"
    )
    cluster.advance(10)
    victims = {pod.name for pod in evicted(cluster)[before:]}
    assert victims <= open_to_it
    assert bool(high.bound) == starts_without(open_to_it)
    assert high.bound or not victims
    assert not any(starts_without(victims - {name}) for name in victims)


@pytest.mark.parametrize("shares", SHARES)
@settings(max_examples=EXAMPLES)
@given(actions, nodes, trees, st.lists(gang, min_size=3, max_size=7))
def test_whoever_evicts_starts_and_preempts_only_lower_priorities(shares, actions, gpus, tree, specs):
    cluster = build(actions, shares, gpus, tree)
    told = 0
    for index, spec in enumerate(specs):
        cluster.add_gang(f"g{index}", spec["pods"], min_member=least(spec), **options(spec))
        cluster.advance(15)
        victims, told = evicted(cluster)[told:], len(evicted(cluster))
        for pod in victims:
            [event] = [e for e in cluster.simulation.link.events[pod.uid] if e.reason == "Evict"]
            name = event.message.split("default/")[1].split()[0]
            claimant, loser = specs[int(name[1:])], specs[int(pod.annotations[GROUP_NAME][1:])]
            assert claimant["queue"] != loser["queue"] or claimant["priority"] > loser["priority"]
            binds = [w for w in cluster.writes if hasattr(w.effect, "node") and w.time >= event.time]
            assert any(write.effect.pod.annotations[GROUP_NAME] == name for write in binds)
