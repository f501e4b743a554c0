"""An extender that fails, answers badly or is dead."""

import random
from collections import Counter

import pytest

from pumice.simulator.faults import Faults
from pumice.simulator.links import Response
from tests.support.extender import FINE, NAME, NO, YES, Extender, after, chosen

DECIDING = [
    "onSessionOpen",
    "jobEnqueueable",
    "queueOverused",
    "predicate",
    "prioritize",
    "allocateFunc",
    "jobReady",
]


@pytest.mark.parametrize("ignorable", [False, True])
@pytest.mark.parametrize("verb", DECIDING)
def test_a_failure_fails_closed_unless_ignorable(cluster, verb, ignorable):
    cluster.add_nodes(2)
    extender = Extender(cluster, {**FINE, verb: Response(b"{}", 500)}, ignorable=ignorable)
    job = cluster.submit("a", 2)
    cluster.advance(10)
    assert job.running == 2 * ignorable
    if not ignorable:
        assert f"{NAME} failed on {verb}: it answered with HTTP status 500." in str(job.group.status)
        writes = len(cluster.writes)
        cluster.advance("1m")
        assert len(cluster.writes) == writes
        extender.verbs[verb] = FINE[verb]
        cluster.advance(12)
        assert job.running == 2


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"", "is empty"),
        (b"<html>", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        (b'{"status": "\xff"}', "is not JSON"),
        (b'{"status": 1}', "is ill-typed"),
        (b"[true]", "is ill-typed"),
        (b'{"status": true}' + b" " * 10 * 2**20, "is larger than 10 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_reply_is_a_failure(cluster, body, why):
    cluster.add_nodes(1)
    Extender(cluster, {"jobReady": Response(body)})
    gang = cluster.add_gang("a")
    cluster.advance(2)
    assert gang.waiting_on.startswith(f"{NAME} failed on jobReady: its reply {why}")


@pytest.mark.parametrize("verb", ["predicate", "allocateFunc"])
def test_a_dead_extender_holds_up_no_pod_that_needs_no_call(cluster, verb):
    cluster.add_nodes(50, gpu=8)
    extender = Extender(cluster, {verb: after(60, {})}, managedResources=["nvidia.com/gpu"])
    managed = [cluster.add_gang(f"g{n}", gpu=1) for n in range(100)]
    free = cluster.add_gang("free")
    cluster.advance()
    assert free.bound == 1
    cluster.advance(5)
    assert {gang.waiting_on for gang in managed} == {f"{NAME} failed on {verb}: no answer within 1s."}
    assert max(Counter(extender.times(verb)).values()) <= 16


@pytest.mark.parametrize("seed", range(4))
def test_amid_faults_every_pod_lands_where_the_extender_said_yes(cluster, seed):
    rng, approved = random.Random(seed), set()

    def fickle(yes, no):
        return lambda request: after(rng.uniform(0, 1.03), yes if rng.random() < 0.85 else no)

    def ready(request):
        if rng.random() < 0.3:
            return after(0.3, NO)
        approved.update(chosen(request).items())
        return after(0.3, YES)

    cluster.add_nodes(6, gpu=8)
    verbs = {
        "jobEnqueueable": fickle({}, {"status": -1}),
        "predicate": fickle({}, {"status": "no"}),
        "prioritize": lambda r: {"nodeScore": {node["Name"]: rng.uniform(0, 500) for node in r["nodes"]}},
        "allocateFunc": fickle({}, {"errorMessage": "no"}),
        "jobReady": ready,
    }
    Extender(cluster, FINE | verbs)
    cluster.inject(Faults(seed=seed, watch_lag=0.3, write_delay=0.3, server_errors=0.03, crashes=0.005))
    jobs = []
    for n in range(8):
        jobs.append(cluster.submit(f"j{n}", rng.randint(1, 3), gpu=rng.choice([2, 4, 8]), runs_for="20s"))
        cluster.advance(rng.uniform(0, 3))
    cluster.advance("15m")
    assert {job.phase for job in jobs} == {"Completed"}
    assert {(pod.name, pod.node) for job in jobs for pod in job.pods} <= approved
