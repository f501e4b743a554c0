import json
from collections import Counter
from random import Random

import pytest

from pumice.api import keys
from pumice.defragment.search import search
from pumice.defragment.settings import Arguments, Settings
from tests.support import manifests, moves
from tests.support.cluster import Cluster
from tests.support.evictions import config, evicted
from tests.support.scattered import MIGRATION

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def grouped(settings="", actions="backfill"):
    return Cluster(config(actions) + f"      - {{name: nodegroup, {settings}}}\n")


def add_groups(cluster, **counts):
    for name, count in counts.items():
        cluster.add_nodes(count, prefix=name, gpu=8, labels={keys.NODE_GROUP: name})


def add_queue(cluster, name, required=(), preferred=(), never=(), rather_not=(), gpus=None, **spec):
    affinity = {
        "nodeGroupAffinity": {REQUIRED: list(required), PREFERRED: list(preferred)},
        "nodeGroupAntiAffinity": {REQUIRED: list(never), PREFERRED: list(rather_not)},
    }
    queue = cluster.add_queue(name, affinity=affinity, **spec)
    if gpus:
        limit(cluster, queue, json.dumps({group: {keys.GPU: count} for group, count in gpus.items()}))
    return queue


def limit(cluster, queue, text):
    cluster.patch(queue, {"metadata": {"annotations": {keys.NODE_GROUP_LIMITS: text}}})


def groups_of(job):
    return "".join(node.partition("-")[0] for node in job.nodes)


@pytest.mark.parametrize(("in_order", "expected"), [(False, "dbca"), (True, "dcba")])
def test_a_queue_fills_its_groups_from_the_most_wanted_and_no_others(in_order, expected):
    cluster = grouped(f"arguments: {{enablePreferredOrder: {in_order}}}")
    add_groups(cluster, e=1, f=1, a=1, b=1, c=1, d=1)
    cluster.add_node("plain", gpu=8)
    add_queue(cluster, "nlp", required="de", preferred="cb", never="e", rather_not="a")
    job = cluster.submit("train", 5, min_available=1, queue="nlp", gpu=8)
    cluster.advance("10s")
    assert groups_of(job) == expected
    assert '3 node(s) were outside the node groups of queue "nlp"' in job.waiting_on


def test_a_queue_without_affinity_gets_only_ungrouped_nodes_and_only_if_not_strict():
    cluster = grouped()
    add_groups(cluster, a=2)
    cluster.add_node("plain", gpu=8)
    job = cluster.submit("train", 2, min_available=1, gpu=8)
    cluster.advance("10s")
    assert (job.nodes, job.waiting_reason) == ([], "Unresolvable")
    assert 'queue "default" has no affinity to any node group' in job.waiting_on
    cluster.configure(config() + "      - {name: nodegroup, arguments: {strict: false}}\n")
    cluster.advance("10s")
    assert job.nodes == ["plain"]


@pytest.mark.parametrize(("hierarchy", "expected"), [(True, "b"), (False, "")])
def test_a_queue_inherits_from_the_nearest_ancestor_with_an_affinity(hierarchy, expected):
    cluster = grouped(f"enableHierarchy: {hierarchy}")
    add_groups(cluster, a=1, b=1)
    add_queue(cluster, "company", required="a")
    add_queue(cluster, "lab", required="b", parent="company")
    cluster.add_queue("team", parent="lab")
    cluster.add_queue("intern", parent="team")
    job = cluster.submit("train", queue="intern")
    cluster.advance("10s")
    assert groups_of(job) == expected


def test_a_gang_that_its_queue_gives_no_node_takes_nothing_from_like_gangs():
    cluster = grouped()
    add_groups(cluster, a=2)
    add_queue(cluster, "lost", required="z")
    add_queue(cluster, "nlp", required="a")
    lost, train = (cluster.add_gang(name, 2, queue=name, gpu=8) for name in ("lost", "nlp"))
    cluster.advance("10s")
    assert (lost.bound, train.bound) == (0, 2)


def test_a_limit_holds_within_a_gang_and_a_failed_try_uses_none_of_it():
    cluster = grouped()
    add_groups(cluster, a=4, b=4)
    queue = add_queue(cluster, "nlp", required="a", preferred="b", gpus={"a": 16, "b": 8})
    large = cluster.submit("large", 4, queue="nlp", gpu=8)
    cluster.advance("10s")
    assert (large.bound, large.waiting_reason) == (0, "QuotaExceeded")
    assert 'would take queue "nlp" past its 16 nvidia.com/gpu in group "a"' in large.waiting_on

    small = cluster.submit("small", 3, queue="nlp", gpu=8)
    cluster.advance("10s")
    cluster.restart()
    cluster.advance("10s")
    assert (groups_of(small), large.bound) == ("aab", 0)

    limit(cluster, queue, '{"a": {"nvidia.com/gpu": "24"}}')
    cluster.advance("2s")
    assert groups_of(large) == "abbb"


def test_use_follows_a_node_into_another_group():
    cluster = grouped()
    add_groups(cluster, a=2)
    add_queue(cluster, "nlp", required="a", gpus={"a": 8})
    job = cluster.submit("train", 2, min_available=1, queue="nlp", gpu=8)
    cluster.advance("10s")
    assert job.nodes == ["a-0"]
    cluster.patch(cluster.get("Node", "a-0"), {"metadata": {"labels": {keys.NODE_GROUP: "b"}}})
    cluster.advance("2s")
    assert job.nodes == ["a-0", "a-1"]


@pytest.mark.parametrize("text", ["a: 8", '{"a": 8}', '{"a": {"cpu": "lots"}}', '{"a": {"cpu": -1}}'])
def test_limits_that_cannot_be_read_stop_their_queue_and_are_told(text):
    cluster = grouped()
    add_groups(cluster, a=1)
    limit(cluster, queue := add_queue(cluster, "nlp", required="a"), text)
    job = cluster.submit("train", queue="nlp")
    cluster.advance("10s")
    assert (job.bound, job.waiting_reason) == (0, "Invalid")
    assert keys.NODE_GROUP_LIMITS in queue.annotations[keys.PROBLEM]
    limit(cluster, queue, None)
    cluster.advance("2s")
    assert (job.bound, queue.annotations.get(keys.PROBLEM)) == (1, None)


def test_reclaim_takes_only_from_the_claimants_groups():
    cluster = grouped(actions="reclaim")
    add_groups(cluster, a=1, b=1, c=1)
    add_queue(cluster, "greedy", required="abc")
    add_queue(cluster, "nlp", required="b")
    for index in range(3):
        cluster.add_gang(f"old{index}", queue="greedy", gpu=8)
    cluster.advance("10s")
    job = cluster.add_gang("train", queue="nlp", gpu=8)
    cluster.advance("2m")
    assert (job.nodes, [pod.name for pod in evicted(cluster)]) == (["b-0"], ["old1-0"])


@pytest.mark.parametrize("action", ["preempt", "gangpreempt"])
def test_preemption_frees_a_limit_on_several_nodes_and_spares_other_groups(action):
    cluster = grouped(actions=action)
    add_groups(cluster, a=3, b=1)
    cluster.add_priority_class("urgent", 100)
    add_queue(cluster, "nlp", required="ab", gpus={"a": 8, "b": 4})
    for index, node in enumerate(["a-0", "a-1", "b-0"]):
        cluster.add_gang(f"old{index}", queue="nlp", gpu=4, node=node)
    cluster.advance("10s")
    job = cluster.add_gang("train", queue="nlp", gpu=8, priority_class="urgent")
    cluster.advance("2m")
    assert (groups_of(job), sorted(pod.name for pod in evicted(cluster))) == ("a", ["old0-0", "old1-0"])


def test_a_hold_keeps_the_limit_from_a_stream_of_small_gangs():
    cluster = grouped("}\n      - {name: sla, arguments: {sla-waiting-time: 1m}")
    add_groups(cluster, b=4, a=4)
    add_queue(cluster, "nlp", required="a", gpus={"a": 16})
    cluster.add_gang("first", queue="nlp", gpu=8, runs_for="90s")
    cluster.advance("5s")
    large = cluster.add_gang("large", 2, queue="nlp", gpu=8)
    for index in range(8):
        cluster.add_gang(f"small{index}", queue="nlp", gpu=8, runs_for="90s")
        cluster.advance("40s")
    assert groups_of(large) == "aa"


def test_a_reservation_keeps_to_its_queues_groups_and_counts_once():
    cluster = grouped()
    add_groups(cluster, b=1, a=2)
    add_queue(cluster, "nlp", required="a", gpus={"a": 8})
    kept = cluster.apply(manifests.reservation("kept", gpu=8, annotations={keys.QUEUE_ANNOTATION: "nlp"}))
    cluster.advance("5s")
    stranger = cluster.add_gang("stranger", queue="nlp", gpu=8)
    cluster.advance("5s")
    owner = cluster.add_gang("owner", queue="nlp", gpu=8, labels={"owns": "kept"})
    cluster.advance("5s")
    assert (kept.status["nodeName"], owner.nodes, stranger.bound) == ("a-0", ["a-0"], 0)


def test_a_gang_at_its_limit_migrates_within_its_group():
    cluster = grouped()
    add_groups(cluster, b=2, c=2, a=4)
    add_queue(cluster, "nlp", required="ca", gpus={"a": 16, "c": 0})
    job = moves.training(cluster, 2, nodes=0, wish="gang", queue="nlp")
    assert job.nodes == ["a-0", "a-1"]
    move = cluster.apply(moves.migration("train-worker-0", arbitrated=True))
    cluster.advance("2m")
    assert (move.phase, sorted(job.nodes)) == ("Succeeded", ["a-2", "a-3"])


@pytest.mark.parametrize("seed", range(3))
def test_no_queue_ever_leaves_its_groups_or_passes_a_limit(seed):
    random, cluster = Random(seed), grouped(actions="preempt, reclaim")
    add_groups(cluster, a=3, b=3, c=2)
    cluster.add_priority_class("urgent", 100)
    limits = {"nlp": {"a": 12, "b": 8}, "vision": {"b": 20, "c": 6}}
    for name, gpus in limits.items():
        add_queue(cluster, name, required=gpus, gpus=gpus)
    gangs, fullest = [], 0
    for index in range(25):
        queue, gpu = random.choice(list(limits)), random.choice([1, 2, 4])
        options = {
            "runs_for": f"{random.randint(20, 90)}s",
            "priority_class": random.choice([None, "urgent"]),
        }
        gang = cluster.add_gang(f"g{index}", random.randint(1, 4), queue=queue, gpu=gpu, **options)
        gangs.append((gang, queue, gpu))
        cluster.advance(random.randint(1, 10))
        used = Counter((q, group) for each, q, gpus in gangs for group in groups_of(each) * gpus)
        fullest = max([fullest, *(n / limits[q][group] for (q, group), n in used.items())])
    assert fullest == 1


@pytest.mark.parametrize(("gpus", "targets"), [({"b": 4}, ["b-0"]), ({"b": 3}, [])])
def test_defragmenting_moves_no_pod_past_its_queues_limit(gpus, targets):
    cluster = grouped()
    add_groups(cluster, a=1)
    add_queue(cluster, "nlp", required="ab", gpus=gpus)
    add_queue(cluster, "vision", required="a")
    cluster.submit("small", queue="nlp", gpu=4)
    cluster.advance("5s")
    add_groups(cluster, c=1, b=1)
    cluster.submit("large", queue="vision", gpu=8)
    cluster.advance("6m")
    plan = search(cluster.scheduler.placement, Settings(Arguments(), MIGRATION), cluster.now).plan
    assert [move.target for move in (plan.moves if plan else ())] == targets
