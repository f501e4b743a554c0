"""A job's steps, and the ways in which it ends."""

import pytest

from pumice.api import keys
from pumice.api.effects import Evict
from pumice.simulator.faults import Faults
from tests.support.moves import Workload, budget, evicted, migration, outcome


@pytest.mark.parametrize(("kind", "successor"), [("ReplicaSet", "web-2"), ("StatefulSet", "web-0")])
def test_a_pod_is_evicted_once_and_its_replacement_lands_in_the_reservation(cluster, kind, successor):
    cluster.add_nodes(2, gpu=8)
    web = Workload(cluster, kind, gpu=4, stops_after="3s", starts_after="3s")
    web.run(5)
    source = cluster.get("Pod", "web-0").uid
    job = cluster.apply(migration("web-0"))
    web.run(15)

    new, kept = cluster.get("Pod", successor), cluster.get("Reservation", job.uid)
    assert (job.phase, job.status["status"], job.status["nodeName"]) == ("Succeeded", "Complete", "node-1")
    assert job.status["message"] == f'Bind Pod "default/{successor}" in Reservation "{job.uid}"'
    assert (job.status["podRef"]["uid"], job.spec["podRef"]["uid"]) == (new.uid, source)
    assert (new.node, kept.phase, evicted(cluster)) == ("node-1", "Succeeded", [source])
    assert job.spec["reservationOptions"]["reservationRef"]["uid"] == kept.uid
    assert {c["type"]: c["status"] for c in job.status["conditions"]} == dict.fromkeys(
        [
            "ReservationCreated",
            "ReservationScheduled",
            "Eviction",
            "PodBoundReservation",
            "ReservationBound",
            "BoundPodReady",
        ],
        "True",
    )
    assert [reason for reason in job.reasons if reason != "WaitForBoundPodReady"] == [
        *("ReservationCreated", "ReservationScheduled", "Evicting", "EvictComplete"),
        *("WaitForPodBindReservation", "PodBoundReservation", "BoundPodReady", "Complete"),
    ]


@pytest.mark.parametrize("replaced", [True, False])
def test_the_ttl_does_not_take_the_room_from_a_pod_that_is_slow_to_stop(cluster, replaced):
    cluster.add_nodes(2, gpu=8)
    web = Workload(cluster, "StatefulSet", gpu=4, stops_after="10m", terminationGracePeriodSeconds=600)
    web.run(2)
    job = cluster.apply(migration("web-0", ttl="1m"))
    cluster.advance("610s")
    assert [kept.phase for kept in cluster.list("Reservation")] == ["Available"]
    if replaced:
        web.run(5)
        assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "node-1")
    else:
        cluster.advance("1m")
        assert (job.status["reason"], cluster.list("Reservation")) == ("Timeout", [])


def test_with_no_room_the_pod_is_untouched_and_the_job_times_out_and_is_cleaned_away(cluster, web):
    cluster.add_pod("full", gpu=8, node="node-1")
    job = cluster.apply(migration("web-0", ttl="1m"))
    cluster.advance("55s")
    assert (job.phase, job.status["reason"]) == ("Running", "Unschedulable")
    cluster.advance("10s")
    assert outcome(job) == ("Failed", "Timeout", "Abort job caused by timeout")
    assert (cluster.list("Reservation"), evicted(cluster)) == ([], [])
    cluster.advance("290s")
    assert job.exists
    cluster.advance("10s")
    assert not job.exists


@pytest.mark.parametrize(
    ("pod", "spec", "reason", "message"),
    [
        ("", {}, "InvalidPodRef", "Abort job caused by invalid PodRef"),
        ("default/web-0", {}, "InvalidPodRef", "Abort job caused by invalid PodRef"),
        ("nobody", {}, "MissingPod", 'Abort job caused by missing Pod "default/nobody"'),
        ("web-0", {"reservationOptions": {"reservationRef": {"name": "r"}}}, "MissingReservation", '"/r"'),
        ("web-0", {"mode": "Fast"}, "InvalidSpec", "mode is 'Fast'"),
        ("web-0", {"ttl": "5 minutes"}, "InvalidSpec", "ttl: '5 minutes' is not a duration"),
        ("web-0", {"ttl": "-1h"}, "InvalidSpec", "ttl: '-1h' is negative"),
        ("web-0", {"labels": {keys.EVICT_POLICY: "Kill"}}, "InvalidSpec", "policy is 'Kill'"),
        ("web-0", {"deleteOptions": {"dryRun": ["All"]}}, "InvalidSpec", "dryRun"),
        ("web-0", {"reservationOptions": {"template": {"spec": {"owners": 3}}}}, "InvalidSpec", "owners"),
    ],
)
def test_a_job_that_cannot_work_says_why(cluster, web, pod, spec, reason, message):
    job = cluster.apply(migration(pod, **spec))
    web.run(3)
    assert (*outcome(job)[:2], evicted(cluster)) == ("Failed", reason, [])
    assert message in job.status["message"]


def taken(cluster, job, kept):
    cluster.patch(kept, {"status": {"phase": "Succeeded"}})


UPSETS = {
    "MissingReservation": lambda cluster, job, kept: cluster.delete(kept),
    "ReservationExpired": lambda cluster, job, kept: cluster.patch(kept, {"spec": {"ttl": "1s"}}),
    "ForbiddenMigratePod": taken,
    "MissingPod": lambda cluster, job, kept: cluster.patch(
        cluster.get("Pod", "web-0"), {"status": {"phase": "Succeeded"}}
    ),
    "Cordoned": lambda cluster, job, kept: cluster.add_node("node-1", gpu=8, unschedulable=True),
    "Aborted": lambda cluster, job, kept: cluster.patch(job, {"status": {"phase": "Aborted"}}),
    "Deleted": lambda cluster, job, kept: cluster.delete(job, propagation="Orphan"),
}


@pytest.mark.parametrize("lag", [0, 4])
@pytest.mark.parametrize("upset", UPSETS)
def test_whatever_ends_a_job_between_tries_spares_the_pod_and_releases_the_room(cluster, web, upset, lag):
    cluster.refuse(lambda request: 429 if isinstance(request, Evict) else None)
    job = cluster.apply(migration("web-0"))
    web.run(6)
    assert job.status["reason"] == "Evicting"
    cluster.inject(Faults(watch_lag=lag * (upset not in ("Cordoned", "MissingPod"))))
    UPSETS[upset](cluster, job, cluster.get("Reservation", job.uid))
    cluster.refuse(None)
    web.run(30)
    assert (evicted(cluster), cluster.list("Reservation")) == ([], [])
    if upset not in ("Aborted", "Deleted"):
        assert outcome(job)[:2] == ("Failed", upset.replace("Cordoned", "ForbiddenMigratePod"))


def test_a_pod_that_is_replaced_while_the_job_waits_is_missing_and_its_namesake_stays(cluster, web):
    cluster.apply(budget(0, app="web"))
    job = cluster.apply(migration("web-0"))
    web.run(3)
    cluster.stop()
    cluster.delete(cluster.get("Pod", "web-0"), grace=0)
    web.fill("node-0")
    cluster.start()
    web.run(3)
    assert (*outcome(job)[:2], evicted(cluster), cluster.list("Reservation")) == (
        "Failed",
        "MissingPod",
        [],
        [],
    )


def test_a_paused_job_does_nothing_and_its_clock_runs_on(cluster, web):
    job = cluster.apply(migration("web-0", paused=True, ttl="30s"))
    cluster.advance("1m")
    assert (job.phase or "Pending", cluster.list("Reservation")) == ("Pending", [])
    cluster.patch(job, {"spec": {"paused": False}})
    cluster.advance(1)
    assert job.status["reason"] == "Timeout"


def test_a_pod_without_a_node_is_assigned_and_not_evicted(cluster, web):
    pod = cluster.add_pod("late", gpu=4, schedulingGates=[{"name": "hold"}])
    job = cluster.apply(migration("late", arbitrated=True))
    web.run(3)
    assert (job.status["status"], job.status["reason"]) == ("PodScheduled", "Unschedulable")
    cluster.patch(pod, {"spec": {"schedulingGates": None}})
    web.run(3)
    assert outcome(job) == ("Succeeded", None, 'Assign Pod "default/late" to node "node-1"')
    assert (evicted(cluster), cluster.get("Reservation", job.uid).phase) == ([], "Succeeded")


def test_a_replacement_that_lands_elsewhere_ends_the_job_and_frees_the_room(cluster, web):
    job = cluster.apply(migration("web-0"))
    cluster.advance(3)
    web.fill("node-0")
    cluster.advance(1)
    assert (*outcome(job)[:2], cluster.list("Reservation")) == ("Failed", "ReservationUnused", [])
