"""Which victims are chosen."""

import pytest
import yaml

from tests.support.evictions import EXEMPT, HOST, Scene, on

ZONE = "topology.kubernetes.io/zone"


def rule(kind, app, key):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def test_a_tainted_node_keeps_its_pods(scene):
    scene.add_node("plain", gpu=8)
    scene.add_node("tainted", gpu=8, taints=["own:NoSchedule"])
    scene.low("first", gpu=8, **on("plain"))
    scene.low("second", gpu=8, tolerations=[{"operator": "Exists"}])
    scene.high(2, gpu=8, name="pair")
    assert scene.victims == []
    assert (scene.high(gpu=8).bound, scene.victims) == (1, ["first-0"])


def test_the_pod_that_holds_the_port_goes_and_no_other(scene):
    def serving(gpus):
        amounts = {"requests": {"nvidia.com/gpu": gpus}, "limits": {"nvidia.com/gpu": gpus}}
        ports = [{"containerPort": 80, "hostPort": 80}]
        return {"containers": [{"name": "main", "image": "web", "resources": amounts, "ports": ports}]}

    scene.add_nodes(1, gpu=4)
    scene.low("server", spec=serving("2"))
    scene.low("other", gpu=2)
    assert (scene.high(spec=serving("2")).bound, scene.victims) == (1, ["server-0"])


def test_members_that_repel_each_other_get_a_node_each(scene):
    scene.add_nodes(2, gpu=2)
    scene.low("low", 4, gpu=1, min_member=1)
    apart = {"gpu": 1, "labels": {"app": "x"}, "affinity": rule("podAntiAffinity", "x", HOST)}
    scene.high(3, name="three", **apart)
    assert scene.victims == []
    high = scene.high(2, **apart)
    assert (sorted(high.nodes), len(scene.victims)) == (["node-0", "node-1"], 2)


def test_a_pod_that_repels_the_claimant_from_another_node_goes_and_the_room_is_held_meanwhile():
    scene = Scene("preempt")
    scene.add_node("small", cpu=1, labels={ZONE: "z"})
    scene.add_node("big", gpu=8, labels={ZONE: "z"})
    scene.low("noisy", cpu=1, labels={"app": "noisy"}, stops_after="20s", **on("small"))
    high = scene.high(gpu=8, affinity=rule("podAntiAffinity", "noisy", ZONE))
    thief = scene.low("thief", gpu=8)
    scene.advance(30)
    assert (high.running, thief.bound, scene.victims) == (1, 0, ["noisy-0"])


def test_a_gang_that_must_share_a_zone_takes_the_zone_that_holds_all_of_it(scene):
    for name, zone in {"a1": "a", "a2": "a", "b1": "b"}.items():
        scene.add_node(name, gpu=8, labels={ZONE: zone})
        scene.low(name, gpu=8, **on(name))
    high = scene.high(2, gpu=8, labels={"app": "x"}, affinity=rule("podAffinity", "x", ZONE))
    assert (sorted(high.nodes), scene.victims) == (["a1", "a2"], ["a1-0", "a2-0"])


def test_a_small_victim_is_spared_when_a_big_one_must_go_anyway(scene):
    scene.add_nodes(1, gpu=8)
    scene.low("big", gpu=7)
    scene.low("small", gpu=1)
    assert (scene.high(gpu=4).bound, scene.victims) == (1, ["big-0"])


def test_surplus_pods_go_before_a_gang_is_broken(scene):
    scene.add_nodes(4, gpu=8)
    scene.low("elastic", 2, gpu=8, min_member=1)
    scene.low("rigid", 2, gpu=8)
    assert (scene.high(gpu=8).bound, scene.victims) == (1, ["elastic-1"])


@pytest.mark.parametrize("action", ["preempt", "gangpreempt"])
@pytest.mark.parametrize("protected", [False, True])
def test_quota_alone_is_a_reason_to_preempt(action, protected):
    scene = Scene(action)
    scene.add_nodes(4, gpu=8)
    scene.add_queue("a", capability={"nvidia.com/gpu": "8"})
    low = scene.low("low", 8, gpu=1, min_member=1, annotations=EXEMPT if protected else {})
    high = scene.high(gpu=3)
    assert (low.running, high.bound) == ((8, 0) if protected else (5, 1))
    assert ("volcano.sh/preemptable" in high.waiting_on) == protected
    scene.assert_quiet()


def tiers(actions, *plugins):
    listed = [{"plugins": [{"name": name} for name in tier.split()]} for tier in plugins]
    return yaml.dump({"actions": actions, "tiers": listed})


@pytest.mark.parametrize(
    ("action", "actions"),
    [
        ("preempt", "enqueue, allocate, preempt, backfill"),
        ("reclaim", "enqueue, allocate, backfill, reclaim"),
        ("preempt", "enqueue, reclaim, allocate, backfill, preempt"),
        ("reclaim", "enqueue, reclaim, allocate, backfill, preempt"),
        ("reclaim", "reclaim, allocate, backfill, preempt"),
    ],
)
def test_volcanos_usual_configurations_evict_in_any_order_of_actions(action, actions):
    scene = Scene(action, tiers(actions, "priority gang conformance", "drf predicates proportion nodeorder"))
    scene.add_nodes(2, cpu=4)
    low = scene.submit("low", 8, min_available=1, queue="a")
    scene.advance(5)
    high = scene.submit("high", 3, **scene.rank)
    scene.advance(30)
    assert (low.running, high.running) == (5, 3)
    scene.assert_quiet()


def test_equal_gangs_share_by_drf_and_never_evict_each_other_in_turn():
    scene = Scene("preempt", tiers("enqueue, allocate, preempt", "priority", "drf predicates"))
    scene.add_nodes(1, cpu=8)
    first = scene.submit("first", 8, min_available=1)
    scene.advance(5)
    second = scene.submit("second", 8, min_available=1)
    scene.advance(60)
    assert (first.running, second.running, len(scene.victims)) == (4, 4, 4)
    scene.assert_quiet()


def test_a_later_pods_victim_spares_an_earlier_pods():
    scene = Scene("preempt", tiers("enqueue, allocate, preempt", "priority", "predicates"))
    scene.add_nodes(1, gpu=3)
    scene.low("big", gpu=2)
    scene.low("small", gpu=1)
    assert (scene.high(2, gpu=1, min_member=1).bound, scene.victims) == (2, ["big-0"])


def test_room_that_is_only_promised_to_a_lesser_gang_is_taken_before_any_victim():
    scene = Scene("preempt")
    scene.add_nodes(3, gpu=8)
    low = scene.low("low", 3, gpu=8, min_member=0, stops_after="25s")
    scene.delete(low.pods[0])
    scene.low("lesser", gpu=8)
    high = scene.high(2, gpu=8, wait=40)
    assert (high.running, len(scene.victims)) == (2, 1)
