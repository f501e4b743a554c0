"""Reserved room survives failed binds, restarts and faults."""

import json
from random import Random

import msgspec
import pytest

from pumice.api import keys
from pumice.api.effects import Bind
from pumice.api.inputs import Listed
from pumice.core import Options, build_core
from pumice.simulator.faults import Faults
from tests.support.cluster import Cluster
from tests.support.manifests import reservation
from tests.support.reservations import CAPACITY, OWNS, PROPORTION, SHARED, assert_silent, reserve


def test_no_room_leaks_or_is_lost_when_a_bind_into_a_reservation_fails(cluster):
    """K 1741"""
    cluster.add_nodes(1, gpu=8)
    kept = reserve(cluster, gpu=8)
    cluster.refuse(lambda request: 403 if isinstance(request, Bind) and "first" in str(request) else None)
    first, stranger = cluster.add_gang("first", gpu=4, labels=OWNS), cluster.add_gang("stranger", gpu=4)
    cluster.advance("20s")
    assert (kept.phase, first.bound, stranger.bound) == ("Available", 0, 0)
    cluster.delete(first.pods[0])
    second = cluster.add_gang("second", gpu=8, labels=OWNS)
    cluster.advance("5s")
    assert (kept.phase, second.running) == ("Succeeded", 1)


def test_a_consumer_that_ended_while_pumice_was_down_has_used_the_reservation(cluster):
    cluster.add_nodes(1, gpu=8)
    kept = reserve(cluster, gpu=8)
    cluster.stop()
    notes = {keys.RESERVATION_ALLOCATED: json.dumps({"name": "kept", "uid": kept.uid})}
    cluster.add_pod("done", node="node-0", gpu=8, labels=OWNS, annotations=notes, runs_for="1s")
    cluster.advance("10s")
    cluster.start()
    cluster.advance("5s")
    assert kept.phase == "Succeeded"


@pytest.mark.parametrize("seed", range(6))
def test_the_ledger_is_rebuilt_whatever_the_order_of_lists(cluster, seed):
    cluster.add_nodes(1, gpu=8)
    reserve(cluster, gpu=6, cpu=2, reservation_spec=SHARED)
    cluster.add_gang("owner", gpu=4, labels=OWNS)
    cluster.advance("5s")
    core, scheduler = build_core(Options())
    for kind in Random(seed).sample(list(core.kinds), len(core.kinds)):
        documents = [stored.document for stored in cluster.server[kind].values()]
        core.receive(Listed(kind, msgspec.convert(documents, list[kind]), 1), cluster.now)
    core.step(cluster.now)
    [room] = scheduler.state.rooms.by_uid.values()
    assert room.idle[keys.GPU] * 3 == scheduler.state.queues["default"].allocated[keys.GPU]
    assert scheduler.state.nodes.total_used[keys.GPU] == room.reserved[keys.GPU]


@pytest.mark.parametrize("seed", range(12))
def test_under_faults_no_stranger_gets_reserved_room_and_the_writes_end(seed):
    random = Random(seed)
    cluster = Cluster([PROPORTION, CAPACITY][seed % 2], Faults.everything(seed))
    cluster.add_nodes(3, gpu=8)
    cluster.add_priority_class("high", 100)
    for index in range(24):
        name, gpu = f"n{index}", random.choice([1, 2, 4, 8])
        owns = {"owns": random.choice("abc")}
        match random.choice(["reserve", "reserve", "gang", "gang", "job", "Pod", "Reservation", "restart"]):
            case "reserve":
                spec = {"allocateOnce": random.random() < 0.5, "allocatePolicy": "Aligned"}
                if random.random() < 0.4:
                    spec |= {"allocatePolicy": "Restricted", "preAllocation": True}
                owners = [{"labelSelector": {"matchLabels": owns}}]
                cluster.apply(reservation(name, gpu=gpu, cpu=4, owners=owners, reservation_spec=spec))
            case "gang":
                priority = random.choice([None, "high"])
                cluster.add_gang(name, random.randint(1, 2), gpu=gpu, labels=owns, priority_class=priority)
            case "job":
                cluster.submit(name, gpu=gpu, labels=owns, runs_for="20s")
            case "restart":
                cluster.restart()
            case kind if found := cluster.list(kind):
                cluster.delete(random.choice(found))
        cluster.advance(random.choice([0, 0.3, 5, 20]))
    cluster.inject()
    cluster.advance("5m")
    assert_silent(cluster)
    pods = [pod for pod in cluster.list("Pod") if pod.node and pod.phase == "Running"]
    for kept in [kept for kept in cluster.list("Reservation") if kept.phase == "Available"]:
        marked = [pod.uid for pod in pods if kept.uid in pod.annotations.get(keys.RESERVATION_ALLOCATED, "")]
        assert [owner["uid"] for owner in kept.status.get("currentOwners", ())] == sorted(marked)
