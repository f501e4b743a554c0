import json

import pytest

from pumice.api import keys
from pumice.api.effects import Delete, Evict
from pumice.simulator.faults import Faults
from tests.support.manifests import reservation, template
from tests.support.moves import Workload, budget, evicted, migration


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


@pytest.fixture
def web(cluster):
    cluster.add_nodes(2, gpu=8)
    web = Workload(cluster, "StatefulSet", gpu=4)
    web.run(2)
    return web


def outcome(job):
    return job.phase, job.status.get("reason"), job.status.get("message")


def theirs(cluster, node="node-1", **options):
    options.setdefault("owners", [{"labelSelector": {"matchLabels": {"app": "web"}}}])
    kept = cluster.apply(reservation("kept", node=node, **options))
    cluster.advance(1)
    return kept, {"reservationRef": {"name": "kept"}}


@pytest.mark.parametrize("generated", [False, True])
def test_a_reservation_on_the_pods_own_node_stops_the_job(cluster, web, generated):
    pinned = {"template": {"metadata": {"name": "kept"}, "spec": {"template": template(nodeName="node-0")}}}
    job = cluster.apply(
        migration("web-0", reservationOptions=pinned if generated else theirs(cluster, "node-0")[1])
    )
    web.run(5)
    message = 'Scheduler assignes the Reservation "kept" on the same node as the Pod'
    assert outcome(job) == ("Failed", "ForbiddenMigratePod", message)
    assert [(e.reason, e.message) for e in job.events if e.warning] == [("ForbiddenMigratePod", message)]
    assert [c["type"] for c in job.status["conditions"]] == [job.status["status"]] == ["ReservationCreated"]
    assert ("nodeName" in job.status, evicted(cluster)) == (False, [])
    cluster.delete(job)
    web.run(2)
    assert [kept.phase for kept in cluster.list("Reservation")] == ([] if generated else ["Available"])


def test_room_on_the_pods_own_node_is_passed_over_until_another_node_has_some(cluster):
    cluster.add_nodes(1, gpu=8)
    web = Workload(cluster, "StatefulSet", gpu=2)
    web.run(2)
    job = cluster.apply(migration("web-0", arbitrated=True))
    web.run(5)
    assert (*outcome(job)[:2], evicted(cluster)) == ("Running", "Unschedulable", [])
    cluster.add_nodes(1, gpu=8)
    web.run(8)
    assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "node-1")


def test_a_users_reservation_on_another_node_takes_the_replacement(cluster, web):
    kept, options = theirs(cluster, gpu=4)
    job = cluster.apply(migration("web-0", reservationOptions=options))
    web.run(5)
    assert (job.phase, kept.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "Succeeded", "node-1")


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"owners": [{"object": {"name": "other"}}]}, "it would not be among the owners"),
        ({"reservation_spec": {"unschedulable": True}}, "it is unschedulable"),
        ({"gpu": 2, "reservation_spec": {"allocatePolicy": "Restricted"}}, "it is Restricted, and too small"),
    ],
)
def test_a_reservation_that_the_replacement_could_not_use_stops_the_job(cluster, web, options, why):
    job = cluster.apply(migration("web-0", reservationOptions=theirs(cluster, **options)[1]))
    web.run(3)
    assert (job.phase, evicted(cluster)) == ("Failed", [])
    assert job.status["message"].endswith(why)


def test_a_pod_that_ignores_reservations_is_not_evicted_for_one(cluster):
    cluster.add_nodes(2, gpu=8)
    web = Workload(cluster, "StatefulSet", gpu=4, labels={keys.RESERVATION_IGNORED: "true"})
    web.run(2)
    job = cluster.apply(migration("web-0"))
    web.run(5)
    assert (*outcome(job)[:2], evicted(cluster)) == ("Failed", "ForbiddenMigratePod", [])
    assert keys.RESERVATION_IGNORED in job.status["message"]


def test_a_reservation_of_other_resources_stops_the_job(cluster, web):
    disk = [{"name": "room", "resources": {"requests": {"example.com/disk": 1}}}]
    cluster.patch(cluster.get("Node", "node-1"), {"status": {"allocatable": {"example.com/disk": "1"}}})
    kept = reservation("kept", node="node-1", owners=[{"object": {"name": "web-0"}}])
    kept["spec"]["template"]["spec"]["containers"] = disk
    cluster.apply(kept)
    job = cluster.apply(migration("web-0", reservationOptions={"reservationRef": {"name": "kept"}}))
    web.run(5)
    assert (job.phase, evicted(cluster)) == ("Failed", [])
    assert job.status["message"].endswith("it reserves nothing that the Pod requests")


def test_the_pod_stays_until_the_room_of_a_hold_is_free(cluster, web):
    full = cluster.add_pod("full", gpu=8, node="node-1")
    hold = {"preAllocation": True, "allocatePolicy": "Restricted"}
    kept, options = theirs(cluster, gpu=4, annotations={keys.HOLD: "true"}, reservation_spec=hold)
    job = cluster.apply(migration("web-0", reservationOptions=options))
    web.run(5)
    assert (kept.phase, evicted(cluster)) == ("Waiting", [])
    assert outcome(job) == ("Running", "Unschedulable", "Other pods still use some of its room.")
    cluster.delete(full)
    web.run(8)
    assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "node-1")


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


def test_a_pod_of_another_scheduler_is_not_evicted_for_room_that_it_would_not_get(cluster, web):
    cluster.add_pod("foreign", node="node-0", schedulerName="default-scheduler")
    job = cluster.apply(migration("foreign", arbitrated=True))
    web.run(3)
    assert (*outcome(job)[:2], evicted(cluster)) == ("Failed", "Unschedulable", [])
    assert '"default-scheduler"' in job.status["message"]


def test_no_job_starts_before_it_has_passed_arbitration(cluster, web):
    cluster.apply(budget(0, app="web"))
    jobs = [cluster.apply(migration(f"web-{index}", name=f"move-{index}")) for index in range(2)]
    web.run(5)
    assert sorted(job.phase or "Pending" for job in jobs) == ["Pending", "Running"]
    assert len(cluster.list("Reservation")) == 1


@pytest.mark.parametrize("seen", [True, False])
def test_a_budget_holds_the_pod_until_it_allows_the_eviction(cluster, web, seen):
    guard = cluster.apply(budget(0 if seen else 1, app="web"))
    cluster.refuse(lambda request: 429 if isinstance(request, Evict) else None)
    job = cluster.apply(migration("web-0"))
    web.run(10)
    assert (job.phase, evicted(cluster)) == ("Running", [])
    assert [event.reason for event in job.events if event.warning] == ["Evicting"]
    assert sum(isinstance(write.effect, Evict) for write in cluster.writes) in ((0,) if seen else (3, 4))
    cluster.refuse(None)
    cluster.patch(guard, {"status": {"disruptionsAllowed": 1}})
    web.run(8)
    assert (job.phase, guard.status["disruptionsAllowed"]) == ("Succeeded", 0)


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


def test_evict_directly_reserves_nothing_and_the_delete_policy_passes_a_budget(cluster, web):
    cluster.apply(budget(0, app="web"))
    labels, options = {keys.EVICT_POLICY: "Delete"}, {"gracePeriodSeconds": 7}
    job = cluster.apply(migration("web-0", mode="EvictDirectly", labels=labels, deleteOptions=options))
    web.run(3)
    assert outcome(job) == ("Succeeded", None, 'Pod "default/web-0" has been evicted')
    deletes = [write.effect for write in cluster.writes if isinstance(write.effect, Delete)]
    assert ([each.grace_seconds for each in deletes], cluster.list("Reservation")) == ([7], [])


@pytest.mark.parametrize("obeyed", [True, False])
def test_a_soft_eviction_only_asks_and_is_withdrawn_if_the_job_fails(cluster, web, obeyed):
    pod = cluster.patch(
        cluster.get("Pod", "web-0"), {"metadata": {"labels": {keys.EVICT_POLICY: "SoftEviction"}}}
    )
    job = cluster.apply(migration("web-0", ttl="20s"))
    web.run(5)
    assert json.loads(pod.annotations[keys.SOFT_EVICTION])["initiator"] == "move"
    if obeyed:
        cluster.delete(pod)
    web.run(20)
    assert (job.phase, evicted(cluster)) == ("Succeeded" if obeyed else "Failed", [])
    assert keys.SOFT_EVICTION not in pod.annotations


def test_a_soft_eviction_is_withdrawn_if_the_job_is_deleted(cluster, web):
    pod = cluster.get("Pod", "web-0")
    job = cluster.apply(migration("web-0", labels={keys.EVICT_POLICY: "SoftEviction"}))
    web.run(5)
    assert keys.SOFT_EVICTION in pod.annotations
    cluster.delete(job)
    web.run(3)
    assert (keys.SOFT_EVICTION in pod.annotations, cluster.list("Reservation")) == (False, [])


def test_a_pod_without_a_node_is_assigned_and_not_evicted(cluster, web):
    pod = cluster.add_pod("late", gpu=4, schedulingGates=[{"name": "hold"}])
    job = cluster.apply(migration("late", arbitrated=True))
    web.run(3)
    assert (job.status["status"], job.status["reason"]) == ("PodScheduled", "Unschedulable")
    cluster.patch(pod, {"spec": {"schedulingGates": None}})
    web.run(3)
    assert outcome(job) == ("Succeeded", None, 'Assign Pod "default/late" to node "node-1"')
    assert (evicted(cluster), cluster.get("Reservation", job.uid).phase) == ([], "Succeeded")


def test_a_template_without_containers_narrows_where_the_pod_goes(cluster, web):
    cluster.add_node("chosen", gpu=8, labels={"pool": "b"})
    spec = {"ttl": "2h", "allocateOnce": False, "template": {"spec": {"nodeSelector": {"pool": "b"}}}}
    given = {"metadata": {"name": "mine", "creationTimestamp": None}, "spec": spec}
    job = cluster.apply(migration("web-0", ttl="1m", reservationOptions={"template": given}))
    web.run(5)
    kept = cluster.get("Reservation", "mine")
    assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "chosen")
    assert (kept.spec["ttl"], kept.spec["allocateOnce"], kept.status["allocatable"][keys.GPU]) == (
        "2h",
        True,
        "4",
    )


def test_a_template_that_names_someone_elses_reservation_leaves_it_alone(cluster, web):
    kept, _ = theirs(cluster)
    job = cluster.apply(
        migration("web-0", ttl="10s", reservationOptions={"template": {"metadata": {"name": "kept"}}})
    )
    web.run(15)
    assert job.reasons == ["FailedCreateReservation", "Timeout"]
    assert (kept.phase, evicted(cluster)) == ("Available", [])


def test_a_new_sibling_does_not_take_the_room_of_a_pod_that_still_waits(cluster):
    cluster.add_nodes(2, gpu=8)
    web = Workload(cluster, gpu=2)
    guard = cluster.apply(budget(0, app="web"))
    web.run(2)
    job = cluster.apply(migration("web-0"))
    web.run(3)
    web.replicas += 1
    web.run(3)
    assert (web.handle.running, cluster.get("Reservation", job.uid).phase) == (3, "Available")
    cluster.patch(guard, {"status": {"disruptionsAllowed": 1}})
    web.run(8)
    assert (job.phase, job.status["podRef"]["name"]) == ("Succeeded", "web-3")


def test_a_replacement_that_lands_elsewhere_ends_the_job_and_frees_the_room(cluster, web):
    job = cluster.apply(migration("web-0"))
    cluster.advance(3)
    web.fill("node-0")
    cluster.advance(1)
    assert (*outcome(job)[:2], cluster.list("Reservation")) == ("Failed", "ReservationUnused", [])


def test_a_pod_with_a_read_write_once_pod_claim_can_move(cluster):
    cluster.add_nodes(2)
    modes = {"accessModes": ["ReadWriteOncePod"]}
    claim = {
        "name": "data",
        "namespace": "default",
        "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
    }
    for kind, metadata, spec in [
        ("PersistentVolume", {"name": "disk"}, {"claimRef": {"name": "data", "namespace": "default"}}),
        ("PersistentVolumeClaim", claim, {"volumeName": "disk"}),
    ]:
        bound = {"spec": spec | modes, "status": {"phase": "Bound"}}
        cluster.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata, **bound})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    web = Workload(cluster, "StatefulSet", replicas=1, volumes=volumes)
    web.run(2)
    job = cluster.apply(migration("web-0", arbitrated=True))
    web.run(6)
    assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "node-1")
