"""No pod is evicted without room on another node that its replacement can use."""

import pytest

from pumice.api import keys
from tests.support.manifests import pod, reservation, template
from tests.support.moves import Workload, budget, evicted, migration, outcome, theirs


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


def test_a_pod_of_another_scheduler_is_not_evicted_for_room_that_it_would_not_get(cluster, web):
    cluster.add_pod("foreign", node="node-0", schedulerName="default-scheduler")
    job = cluster.apply(migration("foreign", arbitrated=True))
    web.run(3)
    assert (*outcome(job)[:2], evicted(cluster)) == ("Failed", "Unschedulable", [])
    assert '"default-scheduler"' in job.status["message"]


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


@pytest.mark.parametrize(
    ("rival", "taken", "lacks"),
    [
        ("pod", {"gpu": 4}, None),
        ("pod", {"gpu": 5}, keys.GPU),
        ("reservation", {"gpu": 4}, None),
        ("reservation", {"gpu": 5}, keys.GPU),
        ("pod", {"memory": "6Gi"}, "memory"),
    ],
)
def test_a_small_reservation_serves_only_if_its_node_has_the_rest(cluster, rival, taken, lacks):
    cluster.add_nodes(2, gpu=8, memory="8Gi")
    web = Workload(cluster, "StatefulSet", gpu=4, memory="4Gi")
    web.run(2)
    other = cluster.apply((pod if rival == "pod" else reservation)("rival", node="node-1", **taken))
    job = cluster.apply(migration("web-0", reservationOptions=theirs(cluster, gpu=2)[1]))
    web.run(6)
    if lacks:
        assert (*outcome(job)[:2], evicted(cluster)) == ("Running", "WaitForRoom", [])
        assert f'"node-1" has too little {lacks} ' in job.status["message"]
        cluster.delete(other)
        web.run(8)
    assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "node-1")


def test_the_pod_stays_while_its_room_is_lent_out(cluster, web):
    cluster.add_nodes(2, gpu=4)  # for the queue's quota: the borrower fits neither
    options = theirs(cluster, gpu=8)[1]
    borrower = cluster.add_pod("borrower", gpu=6, labels={keys.RESERVATION_IGNORED: "true"})
    cluster.advance(2)
    job = cluster.apply(migration("web-0", reservationOptions=options))
    web.run(6)
    assert (borrower.node, job.status["reason"], evicted(cluster)) == ("node-1", "WaitForRoom", [])
    cluster.delete(borrower)
    web.run(8)
    assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "node-1")


@pytest.mark.parametrize("left", ["3", "0"])
def test_the_pod_stays_if_the_target_loses_the_gpus_that_were_reserved(cluster, web, left):
    guard, target = cluster.apply(budget(0, app="web")), cluster.get("Node", "node-1")
    job = cluster.apply(migration("web-0"))
    web.run(3)
    cluster.patch(target, {"status": {"allocatable": {keys.GPU: left}}})
    cluster.patch(guard, {"status": {"disruptionsAllowed": 1}})
    web.run(8)
    assert (job.status["reason"], evicted(cluster)) == ("WaitForRoom", [])
    cluster.patch(target, {"status": {"allocatable": {keys.GPU: "4"}}})
    web.run(8)
    assert (job.phase, cluster.get("Pod", "web-0").node) == ("Succeeded", "node-1")


def test_one_reservation_pays_for_one_eviction(cluster):
    cluster.add_nodes(2, gpu=8)
    web = Workload(cluster, "StatefulSet", replicas=4, gpu=2, stops_after="10s")
    web.run(2)
    options = theirs(cluster, gpu=2)[1]
    jobs = [migration(f"web-{index}", name=f"move-{index}", reservationOptions=options) for index in range(2)]
    for job in jobs:
        job["metadata"]["annotations"][keys.EVICT] = "true"
    first, second = map(cluster.apply, jobs)
    web.run(20)
    assert (first.phase, second.phase, len(evicted(cluster))) == ("Succeeded", "Failed", 1)
    assert second.status["message"] == 'Reservation "kept" is meant for PodMigrationJob "move-0"'
