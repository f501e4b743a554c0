import pytest

from pumice.api import keys
from pumice.api.effects import Evict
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
        ["ReservationCreated", "ReservationScheduled", "Eviction"]
        + ["PodBoundReservation", "ReservationBound", "BoundPodReady"],
        "True",
    )
    assert [reason for reason in job.reasons if reason != "WaitForBoundPodReady"] == [
        *("ReservationCreated", "ReservationScheduled", "Evicting", "EvictComplete"),
        *("WaitForPodBindReservation", "PodBoundReservation", "BoundPodReady", "Complete"),
    ]
