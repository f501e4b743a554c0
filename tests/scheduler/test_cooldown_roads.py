"""Cooldown and the cap hold on every road to an eviction, and for pods that do not run just now."""

import pytest

from pumice.api import keys
from pumice.api.effects import Delete
from pumice.controllers.descheduler.config import parse_descheduler_config
from pumice.scheduler.config import DEFAULT
from pumice.simulator.faults import Faults
from tests.controllers.descheduling.plugin_scene import configuration, picked
from tests.scheduler.test_cooldown import CAP, TIME, counts, make, mark, policy, rounds
from tests.scheduler.test_holds import half_held, submit
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.moves import evicted, migration, outcome
from tests.support.shuffle import ANY_ZONE, lent, shuffled

RESTART = policy("PodEvicted", "RestartJob")
WITH_CDP = DEFAULT.replace("      - name: conformance\n", "      - name: conformance\n      - name: cdp\n")


def with_an_absent_task(cluster, cap):
    """Only `report` has a cap, and it never comes to exist."""
    tasks = [
        manifests.task("train", cpu=3),
        manifests.task("stuck", cpu=1, starts_after="never"),
        manifests.task("report", cpu=None, labels={CAP: cap}, task_spec={"dependsOn": {"name": ["stuck"]}}),
    ]
    return cluster.submit("low", tasks=tasks, job_spec=RESTART)


def writes_counts(request):
    return keys.EVICTION_COUNTS in str(getattr(request, "body", ""))


@pytest.mark.parametrize("cap", [1, 2])
def test_a_lost_reply_does_not_count_twice_for_an_absent_pod(cap):
    cluster = make()
    low = with_an_absent_task(cluster, str(cap))
    cluster.refuse(lambda request: 0 if writes_counts(request) else None)
    assert rounds(cluster, 3) == cap
    assert (low.status["version"], counts(low)) == (cap, {"low-report-0": cap})


@pytest.mark.parametrize("crash_at", range(1, 10))
def test_a_crash_does_not_count_twice_for_an_absent_pod(crash_at):
    cluster = make()
    low = with_an_absent_task(cluster, "2")
    cluster.advance("5s")
    cluster.inject(Faults(crash_after_write=len(cluster.writes) + crash_at))
    rival = cluster.add_gang("rival", cpu=4, **cluster.rival)
    cluster.advance("1m")
    assert (rival.running, counts(low)) == (1, {"low-report-0": 1})


def move(cluster, pod):
    job = cluster.apply(migration(pod, name=f"move-{cluster.now:.0f}"))
    cluster.advance("50s")
    return job


def test_a_migration_that_restarts_the_job_counts_for_pods_that_do_not_run():
    cluster = Cluster()
    cluster.add_nodes(2, cpu=4)
    tasks = [
        manifests.task("prepare", cpu=1, runs_for="1m", stops_after="1s"),
        manifests.task("train", cpu=1, labels={CAP: "0"}, task_spec={"dependsOn": {"name": ["prepare"]}}),
    ]
    low = cluster.submit("low", tasks=tasks, min_available=1, job_spec=RESTART)
    mark(cluster, mark(cluster, low, "1"), "gang", keys.MIGRATE)
    cluster.advance("2m")
    assert move(cluster, "low-train-0").phase == "Succeeded"
    assert (low.status["version"], counts(low)) == (1, {"low-prepare-0": 1})
    cluster.advance("2m")
    assert CAP in outcome(move(cluster, "low-train-0"))[2]
    assert (low.status["version"], len(evicted(cluster))) == (1, 1)


def test_a_migration_of_a_gang_counts_once_for_an_absent_pod():
    cluster = Cluster()
    cluster.add_nodes(4, cpu=5)
    low = mark(cluster, with_an_absent_task(cluster, "2"), "gang", keys.MIGRATE)
    cluster.advance("5s")
    cluster.refuse(lambda request: 0 if writes_counts(request) else None)
    move(cluster, "low-train-0")
    assert (low.status["version"], counts(low)) == (1, {"low-report-0": 1})


@pytest.mark.parametrize(
    ("idle", "phase"),
    [
        ({"cpu": 9}, "Failed"),
        ({"runs_for": "1s", "annotations": {keys.EXIT_CODE: "1"}}, "Failed"),
        ({"runs_for": "1s"}, "Succeeded"),
    ],
    ids=["pending", "failed", "succeeded"],
)
def test_migrating_a_pod_that_does_not_run_restarts_no_protected_peer(idle, phase):
    cluster = Cluster()
    cluster.add_nodes(2, cpu=4)
    tasks = [manifests.task("busy", labels={TIME: "1h"}), manifests.task("idle", min_available=0, **idle)]
    low = cluster.submit("low", tasks=tasks, min_available=1, job_spec=RESTART)
    cluster.advance("20s")
    uid = low.pods[0].uid
    job = cluster.apply(migration("low-idle-0", mode="EvictDirectly"))
    cluster.advance("90s")
    assert (job.phase, low.pods[0].uid, low.pods[0].phase) == (phase, uid, "Running")


@pytest.mark.parametrize(("policies", "expected"), [({}, ["low-idle-0"]), (RESTART, [])], ids=str)
def test_the_descheduler_leaves_a_failed_pod_whose_loss_would_restart_its_peers(policies, expected):
    config = parse_descheduler_config(configuration("RemoveFailedPods", "minPodLifetimeSeconds: 5"))
    cluster = Cluster(descheduler=config, migration=config.migration)
    cluster.add_nodes(2, cpu=4)
    failing = {"runs_for": "1s", "annotations": {keys.EXIT_CODE: "1"}}
    tasks = [manifests.task("busy"), manifests.task("idle", min_available=0, **failing)]
    cluster.submit("low", tasks=tasks, min_available=1, job_spec=policies)
    assert picked(cluster)[:1] == expected


def test_a_cooldown_that_is_set_before_the_deletion_stops_it():
    cluster = make()
    low = mark(cluster, cluster.submit("low", cpu=4), "2")
    cluster.advance("5s")
    cluster.refuse(lambda request: 503 if writes_counts(request) else None)
    rival = cluster.add_gang("rival", cpu=4, **cluster.rival)
    cluster.advance("2s")
    mark(cluster, low.pods[0], "10m", TIME)
    cluster.refuse(None)
    cluster.advance("5m")
    assert not any(isinstance(write.effect, Delete) for write in cluster.writes)
    assert TIME in rival.waiting_on
    cluster.advance("6m")
    assert rival.running == 1


@pytest.mark.parametrize("seconds", [4000, 4030])
def test_held_room_is_taken_back_as_soon_as_the_borrower_has_cooled(seconds):
    cluster, big = half_held(WITH_CDP)
    start = cluster.now
    liar = submit(cluster, "liar", says="10m", annotations={TIME: f"{seconds}s", CAP: "1"})
    cluster.advance(start + seconds - cluster.now)
    assert (liar.running, TIME in big.waiting_on) == (1, True)
    cluster.advance("5s")
    assert (liar.running, counts(liar)) == (0, {"liar-worker-0": 1})


def test_the_rest_of_a_gang_is_not_released_after_an_eviction_and_a_restart():
    cluster = make()
    low = mark(cluster, cluster.submit("low", 4), "1")
    cluster.advance("5s")
    rival = cluster.add_gang("rival", **cluster.rival)
    for _ in range(3):
        cluster.advance("2m")
        cluster.restart()
    assert (rival.running, low.running) == (1, 3)


def test_a_zone_that_closes_restarts_a_job_no_more_often_than_its_cap():
    cluster = lent()
    low = cluster.submit("low", 2, annotations=ANY_ZONE | {CAP: "1"}, job_spec=RESTART)
    cluster.advance("26h")
    assert (low.status["version"], low.running, set(counts(low).values())) == (1, 2, {1})
    assert shuffled(cluster)
