"""An action happens exactly once, wherever Pumice dies."""

import random

import pytest

from pumice.simulator.faults import Faults
from tests.controllers.stories import History, assert_quiet, command, end, on, pod, retries, unstick
from tests.support.cluster import Cluster


def fail(cluster):
    end(cluster, 0, 1)


def evict(cluster):
    cluster.delete(pod(cluster, 0))


def suspend_and_resume(cluster):
    command(cluster, "AbortJob")
    command(cluster, "ResumeJob")


def restart(cluster):
    command(cluster, "RestartJob")


ESCALATION = [on("PodFailed", "RestartPod"), on("PodEvicted", "RestartJob", "40s")]
# Policies, cause, whether the first replacement is stuck; then the phase, retries and pods of each name.
LIVES = {
    "restart": ([on("*", "RestartJob")], fail, False, ("Running", 1, [2, 2])),
    "eviction": ([on("PodEvicted", "RestartJob")], evict, False, ("Running", 1, [2, 2])),
    "delayed pod": ([on("PodFailed", "RestartPod", "20s")], fail, False, ("Running", 0, [2, 1])),
    "task": ([on("*", "RestartTask")], fail, False, ("Running", 0, [2, 2])),
    "stuck": ([on("PodPending", "RestartPod", "40s")], evict, True, ("Running", 0, [3, 1])),
    "cancelled": (ESCALATION, fail, False, ("Running", 0, [2, 1])),
    "escalated": (ESCALATION, fail, True, ("Running", 1, [3, 2])),
    "delayed end": ([on("PodFailed", "TerminateJob", "20s")], fail, False, ("Terminated", 0, [1, 1])),
    "command": ([on("*", "TerminateJob")], restart, False, ("Running", 0, [2, 2])),
    "commands": ([on("*", "TerminateJob")], suspend_and_resume, False, ("Running", 0, [2, 2])),
}


def live(story, faults):
    """Gives the cluster, the outcome, and how many writes came before the cause."""
    policies, cause, stuck, _ = LIVES[story]
    cluster = Cluster()
    history = History(cluster)
    cluster.add_nodes(1)
    # With two retries, an action that was counted twice fails the Job.
    spec = {"policies": policies, "maxRetry": 2}
    job = cluster.submit("train", 2, starts_after="never", stops_after="2s", job_spec=spec)

    def run(seconds):
        for _ in range(seconds // 2):
            for index in (0, 1):
                found = pod(cluster, index)
                if found and not (stuck and index == 0 and history.lives[0] == 2):
                    unstick(cluster, index)
            cluster.advance(2)

    run(6)
    first = len(cluster.writes)
    cluster.inject(faults)
    cause(cluster)
    run(90)
    cluster.inject()
    run(40)
    return cluster, (job.phase, retries(job), history.lives), first


@pytest.mark.parametrize("story", LIVES)
def test_a_crash_before_or_after_any_write_changes_nothing(story):
    calm, outcome, first = live(story, Faults())
    assert outcome == LIVES[story][-1]
    for write in range(first + 1, len(calm.writes) + 1):
        for when in ("crash_before_write", "crash_after_write"):
            cluster, found, _ = live(story, Faults(**{when: write}))
            assert (cluster.simulation.crashes, found, cluster.list("Command")) == (1, outcome, []), (
                when,
                write,
            )


@pytest.mark.parametrize("story", LIVES)
@pytest.mark.parametrize("seed", range(3))
def test_every_fault_at_once_changes_nothing_and_ends_quiet(story, seed):
    cluster, outcome, _ = live(story, Faults.everything(seed))
    assert outcome == LIVES[story][-1]
    assert_quiet(cluster)


@pytest.mark.parametrize("seed", range(10))
def test_a_job_recovers_from_any_run_of_mishaps_and_ends_quiet(seed):
    chance, cluster = random.Random(seed), Cluster(faults=Faults.everything(seed))
    cluster.add_nodes(2)
    policies = [
        on(event, chance.choice(["RestartPod", "RestartTask", "RestartJob"]), chance.choice([None, "15s"]))
        for event in ("PodFailed", "PodEvicted")
    ]
    spec = {"policies": policies, "maxRetry": 100}
    job = cluster.submit("train", 4, min_available=chance.choice([2, 4]), stops_after="3s", job_spec=spec)
    mishaps = 0
    for _ in range(15):
        cluster.advance(chance.uniform(0, 10))
        index, roll = chance.randrange(4), chance.random()
        if roll < 0.2:
            chance.choice([restart, suspend_and_resume])(cluster)
        elif (found := pod(cluster, index)) and found.phase == "Running":
            mishaps += 1
            end(cluster, index, 1) if roll < 0.6 else cluster.delete(found)
    cluster.inject()
    cluster.advance("5m")
    assert (job.phase, job.running, job.status["running"], cluster.list("Command")) == ("Running", 4, 4, [])
    assert retries(job) <= mishaps
    assert_quiet(cluster)
