"""An extender sees a finished plan, and may spare its victims."""

from collections import Counter

import pytest

from pumice.simulator.links import Response
from tests.support import extender
from tests.support.evictions import Scene


def ask_extender(scene, reply, **arguments):
    verb = "reclaimable" if "reclaim" in scene.action else "preemptable"
    asked = extender.Extender(scene, {verb: reply}, **arguments)
    scene.configure(extender.config([verb], **arguments).replace("backfill", scene.action))
    scene.add_nodes(3, gpu=8)
    scene.low("low", 3, gpu=8, min_member=0)
    return asked


def test_the_plan_is_made_again_without_the_victims_that_an_extender_refuses(scene):
    asked = ask_extender(
        scene,
        lambda request: {"status": 1, "victims": [t for t in request["evictees"] if t["Name"] == "low-0"]},
    )
    assert (scene.high(gpu=8).bound, scene.victims) == (1, ["low-0"])
    assert {(r["evictor"]["Name"], r["evictees"][0]["Status"]) for _, _, r in asked.calls} == {("high-0", 32)}
    second = scene.high(gpu=8, name="second")
    assert "protected by the extender at extender.test:8713" in second.waiting_on
    scene.assert_quiet()


@pytest.mark.parametrize(("status", "victims"), [(-1, ["low-1"]), (0, ["low-2"]), ("1", [])])
def test_any_status_but_zero_makes_an_extenders_list_count_by_uid(status, victims):
    scene = Scene("reclaim")
    ask_extender(scene, lambda _: {"status": status, "victims": [{"UID": scene.get("Pod", "low-1").uid}]})
    scene.high(gpu=8)
    assert scene.victims == victims


@pytest.mark.parametrize("ignorable", [False, True])
def test_a_failing_extender_stops_evictions_unless_it_is_ignorable(scene, ignorable):
    ask_extender(scene, Response(b"", 500), ignorable=ignorable)
    high = scene.high(gpu=8, wait=30)
    assert (high.bound, len(scene.victims)) == (ignorable, ignorable)
    assert ignorable or "HTTP status 500" in high.waiting_on
    scene.assert_quiet()


def test_nothing_is_evicted_for_a_claimant_that_left_while_the_extender_thought(scene):
    ask_extender(scene, extender.after(3, {}), httpTimeout="10s")
    high = scene.high(2, gpu=8, wait=1)
    scene.delete(high.pods[0])
    scene.advance(30)
    assert scene.victims == []


@pytest.mark.parametrize("ignorable", [False, True])
def test_a_session_that_fails_to_open_stops_evictions_unless_it_is_ignorable(scene, ignorable):
    verbs = {"onSessionOpen": Response(b"", 500), "preemptable": {}, "reclaimable": {}}
    ask_extender(scene, {})
    extender.Extender(scene, verbs)
    scene.configure(extender.config(verbs, ignorable=ignorable).replace("backfill", scene.action))
    scene.high(gpu=8, wait=30)
    assert len(scene.victims) == ignorable


def test_an_extender_is_not_asked_about_evictions_for_a_pod_that_it_does_not_manage(scene):
    asked = ask_extender(scene, {"status": 1, "victims": []}, managedResources=["example.com/fpga"])
    assert (scene.high(gpu=8).bound, len(scene.victims), asked.calls) == (1, 1, [])


def test_many_plans_at_once_are_shown_a_few_nodes_at_a_time():
    scene = Scene("preempt")
    asked = ask_extender(scene, extender.after(0.5, {}))
    scene.add_nodes(47, gpu=8)
    scene.low("more", 47, gpu=8, min_member=0)
    gangs = [scene.high(10, gpu=8, name=f"high-{n}", wait=0) for n in range(5)]
    scene.advance("1m")
    assert [gang.bound for gang in gangs] == [10] * 5
    assert max(Counter(asked.times("preemptable")).values()) <= 31


def slow_refusal_under_a_capability(**verbs):
    """`high` needs one GPU of the eight that `low` has, and the extender takes 5s to spare `low`."""
    scene = Scene("preempt")
    verbs["preemptable"] = extender.after(5, {"status": 1})
    extender.Extender(scene, verbs)
    scene.configure(extender.config(verbs, httpTimeout="10s").replace("backfill", "preempt"))
    scene.add_queue("a", capability={"nvidia.com/gpu": "8"})
    scene.add_nodes(3, gpu=8)
    scene.low("low", gpu=8, min_member=0, group_spec={"minResources": {"nvidia.com/gpu": "8"}})
    return scene


def test_no_gang_of_a_line_takes_the_quota_of_a_victim_that_may_yet_be_spared():
    scene = slow_refusal_under_a_capability()
    passer = scene.low("passer", gpu=1, queue="b")
    spec = {"minResources": {"nvidia.com/gpu": "1"}}
    line = [scene.low(f"waits-{n}", gpu=1, group_spec=spec) for n in range(4)]
    scene.high(gpu=1, wait=1)
    scene.delete(passer.pods[0])
    scene.advance(30)
    assert (scene.victims, [gang.bound for gang in line]) == ([], [0] * 4)


@pytest.mark.parametrize("reload", [False, True])
@pytest.mark.parametrize("lead", [-1, 1, 4])
def test_a_vote_that_comes_during_an_eviction_does_not_end_the_pause(lead, reload):
    scene = slow_refusal_under_a_capability(jobEnqueueable=extender.after(3, {"status": 1}))
    starts = [
        lambda: scene.add_gang("asks", gpu=1, cpu=None, queue="a", group_spec={"minResources": {"cpu": "1"}}),
        lambda: scene.high(gpu=1, wait=0),
    ]
    for start in starts if lead > 0 else reversed(starts):
        start()
        scene.advance(abs(lead) / 2)
    if reload:
        text = extender.config(["jobEnqueueable", "preemptable"], httpTimeout="9s")
        scene.configure(text.replace("backfill", "preempt"))
    scene.advance(30)
    assert (scene.victims, scene.get("Pod", "asks-0").node or None) == ([], None)
    scene.delete(scene.get("Pod", "low-0"))
    scene.advance(5)
    assert scene.get("Pod", "asks-0").node
