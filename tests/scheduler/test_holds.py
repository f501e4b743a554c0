import random

import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.scheduler.config import DEFAULT, parse_config
from tests.support.cluster import Cluster

SLA = DEFAULT.replace("      - name: conformance\n", "      - name: conformance\n      - name: sla\n")
HELD = "Room is held for it as it frees"


def fifo(nodes=2, config=None, **spec):
    cluster = Cluster(config)
    cluster.add_nodes(nodes, gpu=8)
    cluster.add_queue("q", dequeueStrategy="fifo", **spec)
    return cluster


def submit(cluster, name, pods=1, gpu=8, says=None, queue="q", **options):
    spec = {"runningEstimate": says} if says else {}
    job = cluster.submit(name, pods, gpu=gpu, queue=queue, job_spec=spec, **options)
    cluster.advance("5s")
    return job


def half_held(config=None):
    """One node is busy for an hour, and the other is held idle."""
    cluster = fifo(config=config)
    submit(cluster, "old", says="1h", runs_for="1h")
    return cluster, submit(cluster, "big", 2)


def test_the_head_of_a_fifo_queue_holds_room_across_a_restart_and_pods_say_so():
    cluster, big = half_held()
    small = cluster.add_gang("small", gpu=1, queue="q")
    cluster.advance("5m")
    cluster.restart()
    cluster.advance("5m")
    writes = len(cluster.writes)
    cluster.advance("40m")
    assert len(cluster.writes) == writes
    assert HELD in big.waiting_on
    assert "1 node(s) were held for another gang" in small.waiting_on
    cluster.advance("10m")
    assert (big.running, small.running) == (2, 0)


def test_a_hold_ends_when_its_job_is_deleted():
    cluster, big = half_held()
    small = submit(cluster, "small", gpu=1)
    assert small.running == 0
    cluster.delete(big)
    cluster.advance("5s")
    assert small.running == 1


def test_a_job_is_admitted_and_holds_from_its_deadline_with_no_other_event():
    cluster = Cluster(SLA)
    cluster.add_nodes(2, gpu=8)
    submit(cluster, "old", queue="default", runs_for="1h")
    big = cluster.submit("big", 2, gpu=8)
    cluster.advance("5s")
    cluster.patch(big.group, {"metadata": {"annotations": {"sla-waiting-time": "100s"}}})
    cluster.advance("90s")
    assert big.pods == []
    cluster.advance("10s")
    assert "overdue" in big.waiting_on
    submit(cluster, "small", gpu=1, queue="default")
    cluster.advance("1h")
    assert big.running == 2


@pytest.mark.parametrize("text", ["soon", "0s", "-1m"])
def test_a_bad_waiting_time_is_refused(text):
    with pytest.raises(PumiceError, match="sla"):
        parse_config(SLA.replace("name: sla", f"{{name: sla, arguments: {{sla-waiting-time: {text}}}}}"))


@pytest.mark.parametrize("big", [{"pods": 4, "gpu": 5}, {"pods": 3, "gpu": 8}, {"nodeSelector": {"a": "b"}}])
def test_a_job_that_could_never_fit_holds_nothing(big):
    cluster = fifo(3, capability={keys.GPU: "20"})
    cluster.add_gang("big", queue="q", **big)
    cluster.advance("5s")
    assert submit(cluster, "small", 2).running == 2


def test_a_holder_waits_for_its_queues_capability_and_leaves_the_nodes_to_others():
    cluster = fifo(4, SLA.replace("name: sla", "{name: sla, arguments: {sla-waiting-time: 1s}}"),
                   capability={keys.GPU: "16"})  # fmt: skip
    submit(cluster, "old", runs_for="10m")
    big, small = submit(cluster, "big", 2), submit(cluster, "small", gpu=1)
    other = submit(cluster, "other", 2, queue="default")
    assert (big.running, small.running, other.running) == (0, 0, 2)
    cluster.advance("10m")
    assert (big.running, small.running) == (2, 0)


def test_a_hold_moves_away_from_a_pod_that_never_ends():
    cluster = fifo()
    submit(cluster, "for-ever", gpu=1)
    for index in range(4):
        cluster.add_pod(f"other-{index}", gpu=2, node="node-1", runs_for=f"{70 + index}m")
    big = submit(cluster, "big")
    for index in range(12):
        submit(cluster, f"small-{index}", gpu=2, runs_for="5h")
    cluster.advance("75m")
    assert big.nodes == ["node-1"]


def test_a_higher_priority_is_not_shut_out():
    cluster, _ = half_held()
    cluster.add_priority_class("high", 10)
    assert submit(cluster, "urgent", queue="default", priority_class="high").running == 1


def test_holders_of_two_queues_start_one_after_the_other():
    cluster = fifo(config=DEFAULT.replace("      - name: proportion\n", ""))
    cluster.add_queue("r", dequeueStrategy="fifo")
    submit(cluster, "old", runs_for="10m")
    first, second = submit(cluster, "a", 2, runs_for="10m"), submit(cluster, "b", 2, queue="r")
    cluster.advance("11m")
    assert (first.running, second.running) == (2, 0)
    cluster.advance("10m")
    assert second.running == 2


def test_a_holder_may_still_preempt():
    config = DEFAULT.replace("allocate,", "allocate, preempt,")
    cluster = fifo(config=config)
    cluster.add_priority_class("high", 10)
    submit(cluster, "old")
    big = submit(cluster, "big", 2, priority_class="high")
    cluster.advance("1m")
    assert big.running == 2


def test_only_a_job_that_ends_in_time_is_backfilled():
    cluster, big = half_held()
    long, silent = submit(cluster, "long", gpu=4, says="2h"), submit(cluster, "silent", gpu=4)
    short = submit(cluster, "short", gpu=4, says="30m", runs_for="30m")
    limited = submit(cluster, "limited", gpu=4, activeDeadlineSeconds=600, runs_for="5m")
    assert [job.running for job in (long, silent, short, limited)] == [0, 0, 1, 1]
    assert keys.BACKFILLED in short.pods[0].annotations
    cluster.advance("1h")
    assert big.running == 2


def test_an_overrunning_job_is_evicted_only_once_the_holder_can_start():
    cluster, big = half_held()
    liar = submit(cluster, "liar", says="10m")
    pod = liar.pods[0]
    events = cluster.simulation.link.events
    uid = pod.uid
    cluster.advance("30m")
    cluster.restart()
    cluster.advance("25m")
    assert (pod.uid, liar.running) == (uid, 1)
    cluster.advance("6m")
    assert big.running == 2
    assert any("longer than it said" in event.message for event in events[uid])


def test_a_protected_job_that_overruns_stays_and_is_named():
    cluster, big = half_held()
    liar = submit(cluster, "liar", says="10m", annotations={keys.PREEMPTABLE: "false"})
    cluster.advance("2h")
    assert liar.running == 1
    assert keys.PREEMPTABLE in big.waiting_on


@pytest.mark.parametrize("seed", range(2))
def test_every_job_of_a_random_workload_ends_and_no_hold_is_left(seed):
    draw, cluster = random.Random(seed), fifo(4, SLA.replace("allocate,", "allocate, preempt,"))
    cluster.add_queue("r", dequeueStrategy="fifo", capability={keys.GPU: "24"})
    cluster.add_priority_class("high", 10)
    jobs = []
    for index in range(20):
        options = {
            "pods": draw.choice((1, 1, 2)),
            "gpu": draw.choice((1, 4, 8)),
            "queue": draw.choice("qr"),
            "says": draw.choice((None, "1m", "5m", "10m")),
            "priority_class": draw.choice((None, None, "high")),
        }
        jobs.append(submit(cluster, f"job-{index}", runs_for=f"{draw.randint(1, 6)}m", **options))
        if draw.random() < 0.1:
            cluster.restart()
    cluster.advance("2h")
    assert {job.phase for job in jobs} == {"Completed"}
    assert not any(cluster.scheduler.state.nodes.tasks)
