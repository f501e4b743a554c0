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
from tests.support.extender import Extender
from tests.support.manifests import reservation


def test_reserved_room_is_kept_from_strangers_and_goes_to_its_owner(cluster):
    cluster.add_nodes(1, gpu=8)
    kept = cluster.apply(reservation("kept", gpu=8))
    cluster.advance("5s")
    stranger = cluster.add_gang("stranger", gpu=4)
    cluster.restart()
    cluster.advance("5s")
    assert (kept.phase, kept.status["nodeName"], stranger.bound) == ("Available", "node-0", 0)

    owner = cluster.add_gang("owner", gpu=4, labels={"owns": "kept"})
    cluster.advance("5s")
    assert kept.uid in owner.pods[0].annotations[keys.RESERVATION_ALLOCATED]
    assert (kept.phase, owner.running, stranger.running) == ("Succeeded", 1, 1)


def test_owners_share_a_reservation_that_is_not_allocate_once(cluster):
    cluster.add_nodes(1, gpu=8)
    kept = cluster.apply(reservation("kept", gpu=8, cpu=2, reservation_spec={"allocateOnce": False}))
    cluster.advance("5s")
    owner = cluster.add_gang("owner", 2, gpu=3, labels={"owns": "kept"})
    stranger = cluster.add_gang("stranger", gpu=1)
    cluster.advance("5s")
    cluster.restart()
    cluster.advance("5s")
    assert (owner.running, stranger.running, kept.status["allocated"][keys.GPU]) == (2, 0, "6")


def test_a_reservation_that_fits_nowhere_says_why_and_expires(cluster):
    cluster.add_nodes(1, gpu=4)
    kept = cluster.apply(reservation("kept", gpu=8, reservation_spec={"ttl": "1m"}))
    cluster.advance("5s")
    assert kept.events[0].message.startswith("0/1 nodes are available: 1 Insufficient nvidia.com/gpu.")
    cluster.advance("1m")
    assert kept.phase == "Failed"


def hold(name, node, **options):
    spec = {"preAllocation": True, "allocatePolicy": "Restricted", "allocateOnce": False}
    return reservation(name, node=node, annotations={keys.HOLD: "true"}, reservation_spec=spec, **options)


def test_a_hold_takes_a_full_node_and_keeps_its_room_as_that_frees(cluster):
    cluster.add_nodes(1, gpu=8)
    first, second = cluster.add_gang("first", gpu=4), cluster.add_gang("second", gpu=4)
    cluster.advance("5s")
    kept = cluster.apply(hold("kept", "node-0", gpu=8, cpu=2))
    stranger = cluster.add_gang("stranger", gpu=1)
    owner = cluster.add_gang("owner", 2, gpu=4, labels={"owns": "kept"})
    cluster.delete(first.pods[0])
    cluster.advance("40s")
    cluster.restart()
    cluster.advance("5s")
    assert (kept.phase, kept.status["nodeName"], stranger.bound) == ("Waiting", "node-0", 0)

    cluster.delete(second.pods[0])
    cluster.advance("40s")
    assert (kept.phase, owner.running, stranger.bound) == ("Available", 2, 0)


SHARED = {"allocateOnce": False}
OWNS = {"owns": "kept"}
CAPACITY = """
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{name: priority}, {name: gang}]
- plugins: [{name: overcommit}, {name: predicates}, {name: capacity, enableHierarchy: true}]
"""
PROPORTION = CAPACITY.replace("capacity, enableHierarchy: true", "proportion")
either_quota = pytest.mark.parametrize("config", [PROPORTION, CAPACITY], ids=["proportion", "capacity"])


def reserve(cluster, name="kept", own_labels=None, **options):
    manifest = reservation(name, **options)
    manifest["metadata"]["labels"] = own_labels or {}
    made = cluster.apply(manifest)
    cluster.advance("5s")
    return made


def said(kept):
    return next(c.get("message") for c in kept.status["conditions"] if c["type"] == "Scheduled")


def assert_silent(cluster):
    before = len(cluster.writes)
    cluster.advance("3m")
    cluster.restart()
    cluster.advance("1m")
    assert cluster.writes[before:] == []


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


def test_a_gangs_minimum_is_one_consumer_and_ends_the_reservation_once_bound(cluster):
    cluster.add_nodes(1, gpu=8)
    kept = reserve(cluster, gpu=8)
    owner = cluster.add_gang("owner", 2, gpu=4, labels=OWNS, starts_after="1h")
    cluster.advance("5s")
    assert (kept.phase, owner.bound, len(kept.status["currentOwners"])) == ("Succeeded", 2, 2)
    cluster.delete(cluster.get("Node", "node-0"))
    cluster.advance("30s")
    assert kept.phase == "Succeeded"
    cluster.advance("1m")
    assert not kept.exists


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


@either_quota
def test_a_job_is_admitted_net_of_its_reservation_and_a_stranger_is_not(cluster, config):
    cluster.configure(config)
    cluster.add_nodes(1, gpu=8)
    cluster.add_queue("default", capability={keys.GPU: "8"})
    reserve(cluster, gpu=8, cpu=2, reservation_spec=SHARED)
    stranger = cluster.submit("stranger", gpu=4)
    cluster.advance("5s")
    owner, late = (cluster.submit(name, 2, gpu=4, labels=OWNS) for name in ("a", "b"))
    cluster.advance("10s")
    assert (owner.running, stranger.pods, late.pods) == (2, [], [])
    assert_silent(cluster)


def test_an_owner_that_lands_elsewhere_pays_in_full(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.add_queue("default", capability={keys.GPU: "8"})
    cluster.add_gang("other", gpu=4)
    kept = reserve(cluster, gpu=4, node="node-1")
    owner = cluster.add_gang("owner", gpu=4, labels=OWNS, nodeSelector={"kubernetes.io/hostname": "node-0"})
    cluster.advance("5s")
    assert (kept.phase, owner.bound) == ("Available", 0)


@either_quota
def test_a_full_queue_can_migrate_and_keeps_its_quota_for_the_replacement(cluster, config):
    cluster.configure(config)
    cluster.add_nodes(3, gpu=8)
    cluster.add_queue("team", capability={keys.GPU: "8"})
    source = cluster.add_gang("source", gpu=8, queue="team")
    cluster.advance("5s")
    rival = cluster.add_gang("rival", gpu=8, queue="team")
    kept = reserve(cluster, gpu=8, annotations={keys.REPLACES: source.pods[0].uid})
    cluster.delete(source.pods[0])
    cluster.advance("1m")
    replacement = cluster.submit("replacement", gpu=8, queue="team", labels=OWNS)
    cluster.advance("10s")
    assert (kept.phase, replacement.running, rival.bound) == ("Succeeded", 1, 0)


def test_a_migration_does_not_conflict_with_the_pod_that_it_replaces(cluster):
    cluster.add_nodes(2, gpu=8, labels={"zone": "a"})
    once = {"accessModes": ["ReadWriteOncePod"]}
    cluster.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"}, "spec": once}
    )
    metadata = {"name": "data", "namespace": "default"}
    metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    claim = {"metadata": metadata, "spec": once | {"volumeName": "disk"}, "status": {"phase": "Bound"}}
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", **claim})
    term = {"labelSelector": {"matchLabels": OWNS}, "topologyKey": "zone"}
    options = {
        "gpu": 8,
        "labels": OWNS,
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    }
    source = cluster.add_gang("source", **options)
    cluster.advance("5s")
    kept = reserve(cluster, annotations={keys.REPLACES: source.pods[0].uid}, **options)
    assert (source.running, kept.status["nodeName"]) == (1, "node-1")
    cluster.delete(source.pods[0])
    cluster.advance(0)
    replacement = cluster.add_gang("replacement", **options)
    cluster.advance("40s")
    assert (kept.phase, replacement.pods[0].node) == ("Succeeded", "node-1")


def test_a_gang_of_reservations_is_placed_together_and_used_one_by_one(cluster):
    cluster.add_nodes(2, gpu=8)
    notes = {keys.GANG_NAME: "set", keys.GANG_MIN_AVAILABLE: "3"}
    members = [reserve(cluster, name, gpu=8, annotations=notes) for name in "abc"]
    assert [member.phase for member in members] == ["Pending"] * 3
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5s")
    cluster.add_gang("owner", gpu=8, labels={"owns": "a"})
    cluster.delete(members[1])
    strangers = [cluster.add_gang(name, gpu=8) for name in ("x", "y")]
    cluster.advance("10s")
    assert (members[0].phase, members[2].phase) == ("Succeeded", "Available")
    assert [stranger.running for stranger in strangers] == [1, 0]
    assert_silent(cluster)


@pytest.mark.parametrize(("multiple", "phase", "owners"), [(True, "Available", 2), (False, "Pending", 0)])
def test_pre_allocation_adopts_running_owners(cluster, multiple, phase, owners):
    cluster.add_nodes(1, gpu=8)
    running = cluster.add_gang("running", 2, gpu=3, labels=OWNS)
    cluster.advance("5s")
    spec = {"preAllocation": True, "allocatePolicy": "Restricted", **SHARED}
    spec["preAllocationPolicy"] = {"enableMultiple": multiple}
    kept = reserve(cluster, gpu=8, cpu=2, reservation_spec=spec)
    assert_silent(cluster)
    assert (kept.phase, len(kept.status.get("currentOwners", ()))) == (phase, owners)
    assert sum(keys.RESERVATION_ALLOCATED in pod.annotations for pod in running.pods) == owners


def test_required_pre_allocation_waits_for_an_owner(cluster):
    cluster.add_nodes(2, gpu=8)
    spec = {"preAllocation": True, "allocatePolicy": "Restricted", **SHARED}
    kept = reserve(cluster, own_labels={keys.PRE_ALLOCATION_REQUIRED: "true"}, gpu=8, reservation_spec=spec)
    assert "no running owner pod" in said(kept)
    cluster.add_pod("owner", node="node-1", gpu=4, labels=OWNS)
    cluster.advance("5s")
    assert kept.status["nodeName"] == "node-1"


def test_a_pod_that_ignores_reservations_uses_their_room_and_the_node_is_not_oversold(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.configure("actions: allocate\ntiers: [{plugins: [{name: gang}]}]")
    kept = reserve(cluster, gpu=8)
    guest = cluster.add_gang("guest", gpu=4, labels={keys.RESERVATION_IGNORED: "true"}, runs_for="30s")
    cluster.advance("5s")
    owner = cluster.add_gang("owner", gpu=8, labels=OWNS)
    cluster.advance("5s")
    assert (kept.phase, guest.running, owner.bound) == ("Available", 1, 0)
    cluster.advance("30s")
    assert owner.running == 1


def test_the_empty_policy_shares_no_node_with_the_others(cluster):
    cluster.add_nodes(1, gpu=8)
    first = reserve(cluster, "first", gpu=1)
    second = reserve(cluster, "second", gpu=1, reservation_spec={"allocatePolicy": "Aligned"})
    assert "conflicting allocatePolicy" in said(second)
    cluster.delete(first)
    cluster.advance("5s")
    assert second.phase == "Available"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reservation_spec": {"owners": []}}, "no owners"),
        ({"reservation_spec": {"preAllocationPolicy": {"mode": "Cluster"}}}, "mode Cluster is not supported"),
        ({"annotations": {keys.RESERVATION_RESTRICTED: "{"}}, "restricted-options cannot be read"),
        ({"annotations": {keys.GANG_MIN_AVAILABLE: "two"}}, "min-available must be a whole number"),
        ({"own_labels": {keys.RESERVATION_ORDER: "first"}}, "reservation-order must be a whole number"),
        ({"containers": "main"}, "template cannot be read"),
        ({"cpu": "lots"}, "lots"),
    ],
)
def test_an_invalid_reservation_says_so_and_expires(cluster, options, message):
    cluster.add_nodes(1)
    kept = reserve(cluster, **options)
    assert message in said(kept)
    cluster.patch(kept, {"spec": {"ttl": "1m"}})
    cluster.advance("1m")
    assert kept.phase == "Failed"


@pytest.mark.parametrize("key", [keys.RESERVATION_AFFINITY, keys.EXACT_MATCH_RESERVATION])
def test_a_pod_with_an_unreadable_annotation_says_so_and_starts_once_mended(cluster, key):
    cluster.add_nodes(1)
    kept = reserve(cluster)
    [pod] = cluster.add_gang("owner", labels=OWNS, annotations={key: "{"}).pods
    cluster.advance("5s")
    assert f"{key} cannot be read" in pod.waiting_on
    cluster.patch(pod, {"metadata": {"annotations": {key: "{}"}}})
    cluster.advance("5s")
    assert kept.phase == "Succeeded"


def test_a_placed_reservation_cannot_be_enlarged_and_fails_with_its_node(cluster):
    [node] = cluster.add_nodes(1, gpu=8)
    kept = reserve(cluster, gpu=2)
    cluster.apply(reservation("kept", gpu=8))
    stranger = cluster.add_gang("stranger", gpu=6)
    cluster.advance("5s")
    assert (kept.status["allocatable"][keys.GPU], stranger.running) == ("2", 1)
    cluster.delete(node)
    cluster.advance("5s")
    assert kept.phase == "Failed"


def test_a_reservation_neither_evicts_nor_is_evicted_and_its_owner_evicts_only_for_the_rest(cluster):
    cluster.configure(PROPORTION)
    cluster.add_priority_class("high", 100)
    cluster.add_nodes(3, gpu=8)
    kept = reserve(cluster, gpu=8, priority=0)
    lows = [cluster.add_gang(name, gpu=8) for name in ("x", "y")]
    cluster.advance("5s")
    waiting = reserve(cluster, "waiting", gpu=8)
    assert (waiting.phase, sum(low.running for low in lows)) == ("Pending", 2)
    cluster.delete(waiting)
    cluster.configure(PROPORTION.replace("preempt", "gangpreempt"))
    owner = cluster.add_gang("owner", 2, gpu=8, labels=OWNS, priority_class="high")
    cluster.advance("1m")
    assert (kept.phase, owner.running, sum(low.running for low in lows)) == ("Succeeded", 2, 1)


def test_an_extender_sees_no_stand_in_and_an_owner_still_gets_its_room(cluster):
    cluster.add_nodes(2, gpu=8)
    verbs = ("onSessionOpen", "jobEnqueued", "predicate", "allocateFunc")
    extender = Extender(cluster, {verb: {} for verb in verbs})
    kept = reserve(cluster, "secret", gpu=8, node="node-1", owners=[{"labelSelector": {"matchLabels": OWNS}}])
    assert extender.calls == []
    owner = cluster.add_gang("owner", gpu=8, labels=OWNS)
    cluster.advance("5s")
    assert (kept.phase, owner.pods[0].node) == ("Succeeded", "node-1")
    assert extender.calls
    assert "secret" not in json.dumps(extender.calls)


def test_a_held_gang_does_not_wait_for_a_reserved_node_and_a_reservation_holds_nothing(cluster):
    cluster.add_nodes(2, gpu=8)
    reserve(cluster, gpu=4, node="node-0")
    cluster.add_gang("short", gpu=6, runs_for="1m")
    cluster.advance("5s")
    cluster.add_queue("default", dequeueStrategy="fifo")
    waiting = reserve(cluster, "waiting", gpu=8, priority=-1)
    big = cluster.add_gang("big", gpu=8)
    cluster.advance("5s")
    assert "Room is held" in big.pods[0].waiting_on
    cluster.advance("1m")
    assert (big.running, waiting.phase) == (1, "Pending")


def test_a_terminating_reservation_is_not_placed(cluster):
    manifest = reservation("kept", gpu=8)
    manifest["metadata"]["finalizers"] = ["example.com/keep"]
    kept = cluster.apply(manifest)
    cluster.advance("5s")
    cluster.delete(kept)
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5s")
    assert kept.phase == "Pending"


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
