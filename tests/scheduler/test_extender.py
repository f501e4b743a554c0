"""The extender's verbs, on the simulator."""

import random
from collections import Counter
from itertools import pairwise

import pytest
import yaml

from pumice.api.errors import PumiceError
from pumice.scheduler.config import DEFAULT, parse_config
from pumice.simulator.faults import Faults
from pumice.simulator.links import Response
from tests.support import manifests
from tests.support.extender import Extender, after, chosen, config, only_on

YES, NO = {"status": True}, {"status": False}
NAME = "The extender at extender.test:8713"
FINE = {
    "onSessionOpen": Response(b""),
    "onSessionClose": Response(b""),
    "jobEnqueueable": {"status": 1},
    "jobEnqueued": {},
    "queueOverused": {},
    "predicate": {},
    "prioritize": {"nodeScore": {}},
    "allocateFunc": {},
    "deallocateFunc": {},
    "jobReady": YES,
}
DECIDING = [
    "onSessionOpen",
    "jobEnqueueable",
    "queueOverused",
    "predicate",
    "prioritize",
    "allocateFunc",
    "jobReady",
]


def placement(gang):
    return {pod.name: pod.node for pod in gang.pods}


def test_a_yes_binds_the_nodes_shown_though_the_pods_were_edited_meanwhile(cluster):
    cluster.add_nodes(3, gpu=8)
    extender = Extender(cluster, {"jobReady": after(5, YES)}, httpTimeout="10s")
    gang = cluster.add_gang("a", 2, gpu=8)
    cluster.advance(1)
    for pod in gang.pods:
        cluster.patch(pod, {"metadata": {"labels": {"rank": pod.name}, "annotations": {"device": "0"}}})
    rival = cluster.add_gang("b", 2, gpu=8)
    cluster.advance(3)
    assert gang.bound == 0
    cluster.advance(10)
    [request] = extender.requests("jobReady")
    assert placement(gang) == chosen(request)
    assert rival.bound == 0


@pytest.mark.parametrize("cordon", [False, True])
def test_a_yes_for_a_node_that_was_lost_meanwhile_is_asked_for_again(cluster, cordon):
    cluster.add_nodes(3, gpu=8)
    extender = Extender(cluster, {"jobReady": after(0.5, YES)})
    gang = cluster.add_gang("a", 2, gpu=8, min_member=1)
    cluster.advance(0.2)
    node = cluster.get("Node", "node-0")
    cluster.patch(node, {"spec": {"unschedulable": True}}) if cordon else cluster.delete(node)
    cluster.advance(5)
    first, second = map(chosen, extender.requests("jobReady"))
    assert "node-0" in first.values()
    assert placement(gang) == second
    assert set(second.values()) == {"node-1", "node-2"}


def test_a_no_is_explained_once_and_asked_about_again_ever_more_slowly(cluster):
    cluster.add_nodes(1, gpu=8)
    extender = Extender(cluster, {"jobReady": NO})
    gang = cluster.add_gang("a", 2, gpu=4)
    cluster.advance(5)
    assert gang.waiting_reason == "BlockedByExtender"
    assert gang.waiting_on == f"{NAME} says that the job is not ready (jobReady)."
    writes = len(cluster.writes)
    cluster.advance("2m")
    assert len(cluster.writes) == writes
    assert [b - a for a, b in pairwise(extender.times("jobReady"))][:5] == [1, 2, 4, 8, 8]
    extender.verbs["jobReady"] = {"STATUS": True, "unknown": 1}
    cluster.advance(8)
    assert gang.bound == 2


def test_refused_gangs_that_want_the_same_room_cause_no_writes(cluster):
    cluster.add_nodes(1, gpu=8)
    Extender(cluster, {"jobReady": after(3, NO)}, httpTimeout="5s")
    gangs = [cluster.add_gang(name, 2, gpu=4) for name in "abc"]
    cluster.advance("1m")
    writes = len(cluster.writes)
    cluster.advance("5m")
    assert len(cluster.writes) == writes
    assert {gang.waiting_reason for gang in gangs} == {"BlockedByExtender"}


def test_an_extender_can_hold_out_for_more_pods_than_one_cycle_places(cluster):
    cluster.add_nodes(4)
    Extender(cluster, {"jobReady": lambda request: {"status": len(chosen(request)) == 250}})
    gang = cluster.add_gang("a", 250, min_member=1)
    cluster.advance(2)
    assert gang.bound == 250


def test_a_refused_gangs_tries_do_not_rewrite_the_reason_of_a_gang_that_waits_anyway(cluster):
    cluster.add_nodes(2, gpu=8)
    Extender(cluster, {"jobReady": after(9, NO)}, httpTimeout="10s")
    cluster.add_gang("refused", 1, gpu=8)
    too_big = cluster.add_gang("too-big", 3, gpu=8)
    cluster.advance("2m")
    writes = len(cluster.writes)
    cluster.advance("20m")
    assert len(cluster.writes) == writes
    assert too_big.waiting_reason == "Unschedulable"


def test_predicate_is_asked_only_until_a_node_passes(cluster):
    cluster.add_nodes(60, gpu=8)
    extender = Extender(cluster, {"predicate": only_on("node-20")})
    gang = cluster.add_gang("a", 1, gpu=8)
    cluster.advance(1)
    assert gang.nodes == ["node-20"]
    assert len(extender.calls) == 1 + 16 + 16


def test_members_swap_nodes_in_a_full_cluster(cluster):
    cluster.add_nodes(40, gpu=8)

    def reverse(request):
        rank = int(request["task"]["Name"][2:])
        assert request["node"]["Idle"]["ScalarResources"]["nvidia.com/gpu"] == 8000
        return only_on(f"node-{39 - rank}")(request)

    Extender(cluster, {"predicate": reverse})
    gang = cluster.add_gang("a", 40, gpu=8)
    cluster.advance(0.5)
    assert placement(gang) == {f"a-{rank}": f"node-{39 - rank}" for rank in range(40)}


def test_a_node_that_filled_during_the_call_is_not_taken(cluster):
    cluster.add_nodes(3, gpu=8)
    Extender(cluster, {"predicate": lambda request: after(0.5, only_on("node-1", "node-2")(request))})
    gang = cluster.add_gang("a", 1, gpu=8)
    cluster.advance(0.7)
    cluster.add_pod("other", node="node-1", gpu=8)
    cluster.advance(1)
    assert gang.nodes == ["node-2"]


def test_a_limit_on_a_nodes_tasks_holds_across_gangs(cluster):
    cluster.add_nodes(2)
    Extender(
        cluster, {"predicate": lambda r: after(0.01, {"status": "full" * (len(r["node"]["Tasks"]) >= 3)})}
    )
    gangs = [cluster.add_gang(f"g{n}", 1) for n in range(10)]
    cluster.advance(30)
    assert Counter(node for gang in gangs for node in gang.nodes) == {"node-0": 3, "node-1": 3}
    assert gangs[-1].waiting_on == f'{NAME} refused every node that fits pod "g9-0": 2 full.'


def test_a_spare_pod_takes_the_place_of_a_refused_one(cluster):
    cluster.add_nodes(2, gpu=8)
    Extender(cluster, {"predicate": lambda r: {"status": "no" * (r["task"]["Name"] == "a-0")}})
    gang = cluster.add_gang("a", 3, gpu=8, min_member=2)
    cluster.advance(5)
    assert [pod.name for pod in gang.pods if pod.node] == ["a-1", "a-2"]


@pytest.mark.parametrize(("score", "node"), [(0.01, "node-0"), (1000, "node-1")])
def test_scores_are_added_to_pumices_own(cluster, score, node):
    cluster.add_nodes(2, cpu=8)
    cluster.add_pod("busy", node="node-1", cpu=6)
    Extender(cluster, {"prioritize": {"NodeScore": {"node-1": score}}})
    gang = cluster.add_gang("a", 1)
    cluster.advance(1)
    assert gang.nodes == [node]


@pytest.mark.parametrize(("margin", "node"), [(-1, "node-0"), (1, "node-1")])
def test_scores_are_not_scaled(cluster, margin, node):
    cluster.add_nodes(2, labels={"tier": "fast"})
    cluster.patch(cluster.get("Node", "node-1"), {"metadata": {"labels": {"tier": "slow"}}})
    fast = {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["fast"]}]}
    wish = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": fast}]}
    # nodeorder gives the preferred node 100 points, at a weight of 2.
    Extender(cluster, {"prioritize": {"nodeScore": {"node-1": 200 + margin}}})
    gang = cluster.add_gang("a", affinity={"nodeAffinity": wish})
    cluster.advance(1)
    assert gang.nodes == [node]


@pytest.mark.parametrize(
    ("reply", "why"),
    [({"nodeScore": {}, "errorMessage": "no map"}, "no map"), ({}, "its reply has no nodeScore")],
)
def test_a_reply_without_scores_leaves_the_pod_unplaced_even_if_ignorable(cluster, reply, why):
    cluster.add_nodes(2)
    Extender(cluster, {"prioritize": reply}, ignorable=True)
    gang = cluster.add_gang("a")
    cluster.advance(5)
    assert (gang.bound, gang.waiting_on) == (0, f'{NAME} gave no scores for pod "a-0": {why}.')


@pytest.mark.parametrize(
    ("part", "field", "resource", "managed"),
    [
        ("containers", "requests", "memory", True),
        ("containers", "limits", "memory", True),
        ("initContainers", "requests", "memory", True),
        ("containers", "requests", "cpu", False),
    ],
)
def test_only_a_pod_that_names_a_managed_resource_is_asked_about(cluster, part, field, resource, managed):
    cluster.add_nodes(1)
    extender = Extender(cluster, {"predicate": only_on()}, managedResources=["memory"])
    manifest = manifests.pod("a", cpu=None)
    manifest["spec"][part] = [{"name": "own", "image": "trainer", "resources": {field: {resource: "1"}}}]
    pod = cluster.apply(manifest)
    cluster.advance(5)
    assert (bool(extender.calls), pod.node) == (managed, None if managed else "node-0")


def test_whatever_is_allocated_and_not_bound_is_deallocated(cluster):
    cluster.add_nodes(2, gpu=8)
    extender = Extender(cluster, {"allocateFunc": {}, "deallocateFunc": {}, "jobReady": NO})
    gang = cluster.add_gang("a", 2, gpu=8)
    cluster.advance(5)
    extender.verbs["jobReady"] = YES
    extender.verbs["allocateFunc"] = lambda r: {"errorMessage": "no device" * (r["task"]["Name"] == "a-1")}
    cluster.advance(10)
    assert gang.waiting_on == f'{NAME} refused to allocate pod "a-1": no device.'
    extender.verbs["allocateFunc"] = {}
    cluster.refuse(lambda request: 403 if type(request).__name__ == "Bind" else None)
    cluster.advance(20)
    cluster.refuse(None)
    cluster.advance(20)
    held = Counter()
    for _, verb, request in extender.calls:
        if "task" in request:
            key = request["task"]["Name"], request["task"]["NodeName"]
            held[key] += 1 if verb == "allocateFunc" else -1
            assert held[key] in (0, 1)
    assert dict(list(+held)) == placement(gang)


@pytest.mark.parametrize("seed", range(4))
def test_amid_faults_every_pod_lands_where_the_extender_said_yes(cluster, seed):
    rng, approved = random.Random(seed), set()

    def fickle(yes, no):
        return lambda request: after(rng.uniform(0, 1.03), yes if rng.random() < 0.85 else no)

    def ready(request):
        if rng.random() < 0.3:
            return after(0.3, NO)
        approved.update(chosen(request).items())
        return after(0.3, YES)

    cluster.add_nodes(6, gpu=8)
    verbs = {
        "jobEnqueueable": fickle({}, {"status": -1}),
        "predicate": fickle({}, {"status": "no"}),
        "prioritize": lambda r: {"nodeScore": {node["Name"]: rng.uniform(0, 500) for node in r["nodes"]}},
        "allocateFunc": fickle({}, {"errorMessage": "no"}),
        "jobReady": ready,
    }
    Extender(cluster, FINE | verbs)
    cluster.inject(Faults(seed=seed, watch_lag=0.3, write_delay=0.3, server_errors=0.03, crashes=0.005))
    jobs = []
    for n in range(8):
        jobs.append(cluster.submit(f"j{n}", rng.randint(1, 3), gpu=rng.choice([2, 4, 8]), runs_for="20s"))
        cluster.advance(rng.uniform(0, 3))
    cluster.advance("15m")
    assert {job.phase for job in jobs} == {"Completed"}
    assert {(pod.name, pod.node) for job in jobs for pod in job.pods} <= approved


def test_a_move_keeps_members_with_affinity_together(cluster):
    for zone in "ab":
        cluster.add_nodes(2, prefix=zone, gpu=8, labels={"zone": zone})
    Extender(cluster, {"predicate": only_on("b-0", "b-1")})
    term = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": "zone"}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    gang = cluster.add_gang("g", 2, gpu=8, labels={"app": "x"}, affinity=affinity)
    cluster.advance(0.5)
    assert sorted(gang.nodes) == ["b-0", "b-1"]


def test_a_job_that_is_voted_down_is_not_charged(cluster):
    cluster.add_nodes(2)
    cluster.add_queue("team", capability={"cpu": "4"})
    votes = {"jobEnqueueable": lambda r: {"status": -1 if r["job"]["Name"].startswith("x") else 1}}
    extender = Extender(cluster, {**votes, "jobEnqueued": {}})
    x = cluster.submit("x", cpu=4, queue="team")
    cluster.advance(5)
    assert f"{NAME} voted against it" in str(x.group.status)
    writes = len(cluster.writes)
    cluster.advance("1m")
    assert len(cluster.writes) == writes
    y = cluster.submit("y", cpu=4, queue="team")
    cluster.advance(5)
    assert (x.running, y.running) == (0, 1)
    assert [request["job"]["Name"] for request in extender.requests("jobEnqueued")] == [y.group.name]


@pytest.mark.parametrize(
    ("vote", "admitted"), [({"status": 1}, True), ({"status": 0}, False), (Response(b"", 500), False)]
)
def test_only_a_permit_keeps_a_later_tier_from_voting(cluster, vote, admitted):
    cluster.add_nodes(1, cpu=4)
    Extender(cluster, {"jobEnqueueable": vote})
    document = yaml.safe_load(config(["jobEnqueueable"], ignorable=True))
    extender = document["tiers"][1]["plugins"][0]
    cluster.configure(
        yaml.dump(document | {"tiers": [{"plugins": [extender]}, {"plugins": [{"name": "overcommit"}]}]})
    )
    too_big = cluster.submit("a", cpu=8)
    cluster.advance(5)
    assert too_big.group.phase == ("Inqueue" if admitted else "Pending")


def test_a_quick_vote_does_not_jump_the_queue(cluster):
    cluster.add_nodes(2)
    cluster.add_queue("team", capability={"cpu": "4"})
    Extender(
        cluster, {"jobEnqueueable": lambda r: after(0.5 * r["job"]["Name"].startswith("x"), {"status": 1})}
    )
    x, y = (cluster.submit(name, cpu=4, queue="team") for name in "xy")
    cluster.advance(5)
    assert (x.running, y.running) == (1, 0)


def test_an_overused_queue_gets_nothing(cluster):
    cluster.add_nodes(1)
    Extender(cluster, {"queueOverused": {"overused": True}})
    gang, idle = cluster.add_gang("a"), cluster.add_gang("b", cpu=None)
    cluster.advance(5)
    assert gang.waiting_on == f'{NAME} finds queue "default" overused.'
    assert idle.bound == 1


@pytest.mark.parametrize("ignorable", [False, True])
@pytest.mark.parametrize("verb", DECIDING)
def test_a_failure_fails_closed_unless_ignorable(cluster, verb, ignorable):
    cluster.add_nodes(2)
    extender = Extender(cluster, {**FINE, verb: Response(b"{}", 500)}, ignorable=ignorable)
    job = cluster.submit("a", 2)
    cluster.advance(10)
    assert job.running == 2 * ignorable
    if not ignorable:
        assert f"{NAME} failed on {verb}: it answered with HTTP status 500." in str(job.group.status)
        writes = len(cluster.writes)
        cluster.advance("1m")
        assert len(cluster.writes) == writes
        extender.verbs[verb] = FINE[verb]
        cluster.advance(12)
        assert job.running == 2


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"", "is empty"),
        (b"<html>", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        (b'{"status": "\xff"}', "is not JSON"),
        (b'{"status": 1}', "is ill-typed"),
        (b"[true]", "is ill-typed"),
        (b'{"status": true}' + b" " * 10 * 2**20, "is larger than 10 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_reply_is_a_failure(cluster, body, why):
    cluster.add_nodes(1)
    Extender(cluster, {"jobReady": Response(body)})
    gang = cluster.add_gang("a")
    cluster.advance(2)
    assert gang.waiting_on.startswith(f"{NAME} failed on jobReady: its reply {why}")


@pytest.mark.parametrize("verb", ["predicate", "allocateFunc"])
def test_a_dead_extender_holds_up_no_pod_that_needs_no_call(cluster, verb):
    cluster.add_nodes(50, gpu=8)
    extender = Extender(cluster, {verb: after(60, {})}, managedResources=["nvidia.com/gpu"])
    managed = [cluster.add_gang(f"g{n}", gpu=1) for n in range(100)]
    free = cluster.add_gang("free")
    cluster.advance()
    assert free.bound == 1
    cluster.advance(5)
    assert {gang.waiting_on for gang in managed} == {f"{NAME} failed on {verb}: no answer within 1s."}
    assert max(Counter(extender.times(verb)).values()) <= 16


def test_many_gangs_are_asked_about_a_few_at_a_time(cluster):
    cluster.add_nodes(2)
    extender = Extender(cluster, {"jobReady": after(0.5, YES)})
    gangs = [cluster.add_gang(f"g{n}") for n in range(50)]
    cluster.advance(3)
    assert all(gang.bound for gang in gangs)
    assert max(Counter(extender.times("jobReady")).values()) == 16


def test_calls_are_made_inside_sessions_and_an_idle_cluster_has_none(cluster):
    cluster.add_nodes(2)
    extender = Extender(cluster, FINE)
    for n in range(20):
        cluster.submit(f"j{n}")
        cluster.advance(0.25)
    cluster.advance("5m")
    letters = "".join({"onSessionOpen": "(", "onSessionClose": ")"}.get(v, ".") for _, v, _ in extender.calls)
    sessions = letters.split(")")
    assert sessions.pop() == ""
    assert all(session.startswith("(.") and session.count("(") == 1 for session in sessions)
    assert min(b - a for a, b in pairwise(extender.times("onSessionOpen"))) >= 1
    assert len(extender.requests("jobReady")) == 20


def test_a_switch_turns_its_verb_off(cluster):
    cluster.add_nodes(1)
    off = {"enableJobReady": False, "enablePredicate": False}
    extender = Extender(cluster, {"jobReady": NO, "predicate": only_on()}, switches=off)
    gang = cluster.add_gang("a")
    cluster.advance(1)
    assert (gang.bound, extender.calls) == (1, [])


def test_whole_objects_are_sent_in_volcanos_units_even_after_a_reload(cluster):
    node = cluster.add_node("n", cpu=4, gpu=8, podCIDR="10.0.0.0/24")
    gang = cluster.add_gang("a", cpu="500m", memory="1Gi", gpu=1, hostname="h", nodeSelector={"late": "yes"})
    cluster.advance(5)
    extender = Extender(cluster, {"predicate": {}})
    cluster.patch(node, {"metadata": {"labels": {"late": "yes"}}})
    cluster.advance(1)
    [request] = extender.requests("predicate")
    assert request["node"]["Node"] == node.manifest
    assert request["task"]["Pod"]["spec"]["hostname"] == "h"
    assert (request["task"]["Status"], request["task"]["NodeName"], request["node"]["Tasks"]) == (1, "", {})
    scalars = {"nvidia.com/gpu": 1000, "pods": 1}
    assert request["task"]["Resreq"] == {
        "MilliCPU": 500,
        "Memory": 2**30,
        "ScalarResources": scalars,
        "MaxTaskNum": 0,
    }
    documents = cluster.scheduler.state.store.documents
    assert b"hostname" in bytes(documents[gang.pods[0].object])
    cluster.configure(DEFAULT)
    assert b"hostname" not in bytes(documents[gang.pods[0].object])


def test_a_reload_during_a_call_frees_the_gang_and_tells_the_extender(cluster):
    cluster.add_nodes(1)
    extender = Extender(cluster, {"allocateFunc": {}, "deallocateFunc": {}, "jobReady": after(0.9, NO)})
    gang = cluster.add_gang("a")
    cluster.advance(0.1)
    cluster.configure(DEFAULT)
    cluster.advance(5)
    assert gang.bound == 1
    assert [verb for _, verb, _ in extender.calls] == ["allocateFunc", "jobReady", "deallocateFunc"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "extender:8713"}, "urlPrefix must be a URL"),
        ({"httpTimeout": "soon"}, "httpTimeout: 'soon' is not a duration"),
        ({"managedResources": "nvidia.com/gpu"}, "managedResources.*Expected `array`"),
        ({"jobreadyVerb": "x"}, 'did you mean "extender.jobReadyVerb"'),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(PumiceError, match=message):
        parse_config(config([], **options))
