"""Stories of eviction. Those that take `scene` are told with each of the four actions."""

import itertools

import pytest
import yaml

from pumice.api.effects import Delete, Patch
from pumice.simulator.faults import Faults
from pumice.simulator.links import Response
from tests.support import extender
from tests.support.cluster import Cluster
from tests.support.evictions import ACTIONS, EXEMPT, config, evicted

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


class Scene(Cluster):
    """`low` gangs are those that the action may evict for `high` ones."""

    def __init__(self, action, text=None):
        super().__init__(text or config(action))
        self.action = action
        self.add_priority_class("high", 100)
        self.add_queue("a")
        self.add_queue("b", weight=1000)
        self.rank = {"queue": "b"} if "reclaim" in action else {"queue": "a", "priority_class": "high"}

    def low(self, name, pods=1, **options):
        gang = self.add_gang(name, pods, **{"queue": "a", "cpu": None, **options})
        self.advance(5)
        return gang

    def high(self, pods=1, wait=5, name="high", **options):
        gang = self.add_gang(name, pods, **{"cpu": None, **self.rank, **options})
        self.advance(wait)
        return gang

    @property
    def victims(self):
        return sorted(pod.name for pod in evicted(self))

    def assert_quiet(self):
        before = len(self.writes)
        self.advance("5m")
        assert self.writes[before:] == []


@pytest.fixture(params=ACTIONS)
def scene(request):
    return Scene(request.param)


def on(node):
    return {"nodeSelector": {HOST: node}}


def rule(kind, app, key):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def nominations(gang):
    return [pod.status.get("nominatedNodeName") for pod in gang.pods]


def test_only_the_room_that_is_needed_is_taken_and_it_is_held_across_a_restart(scene):
    scene.add_nodes(4, gpu=8)
    low = scene.low("low", 32, gpu=1, min_member=1, stops_after="20s")
    high = scene.high(2, gpu=4)
    assert (low.running, high.running) == (24, 0)
    assert "Room is held" in high.waiting_on
    assert all(nominations(high))

    scene.restart()
    thief = scene.low("thief", gpu=1)
    scene.advance("20s")
    assert (low.running, high.running, thief.running) == (24, 2, 0)
    scene.assert_quiet()


def test_nothing_is_evicted_for_a_gang_that_a_protected_node_keeps_from_starting(scene):
    scene.add_nodes(2, cpu=4)
    scene.low("safe", cpu=4, annotations=EXEMPT)
    scene.low("other", cpu=4)
    scene.add_queue("b", guarantee={"resource": {"cpu": "8"}} if "reclaim" in scene.action else {})
    high = scene.high(2, cpu=4)
    assert scene.victims == []
    assert 'protected by volcano.sh/preemptable: "false".' in high.waiting_on
    scene.assert_quiet()


def test_a_job_of_eleven_loses_one_pod_and_no_retry(scene):
    scene.add_nodes(1, cpu=11)
    elastic = scene.submit("elastic", 11, min_available=1, queue="a")
    scene.advance(5)
    high = scene.high(cpu=1, wait=60)
    assert (elastic.running, high.running, len(scene.victims)) == (10, 1, 1)
    assert not elastic.status.get("retryCount")
    scene.assert_quiet()


def test_a_job_that_restarts_on_eviction_spends_no_retry(scene):
    scene.add_nodes(2, gpu=8)
    spec = {"maxRetry": 1, "policies": [{"event": "PodEvicted", "action": "RestartJob"}]}
    job = scene.submit("job", 2, gpu=8, queue="a", job_spec=spec)
    scene.advance(5)
    high = scene.high(gpu=8, runs_for="1m", wait=30)
    assert (high.running, job.running) == (1, 0)
    scene.advance("3m")
    assert (job.running, job.status.get("retryCount", 0)) == (2, 0)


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


def test_a_victim_is_marked_and_told_who_takes_its_place(scene):
    scene.add_nodes(1, gpu=8)
    low = scene.low("low", gpu=8, stops_after="90s", terminationGracePeriodSeconds=90)
    [pod] = low.pods
    high = scene.high(gpu=8, wait=80)
    assert pod.object.condition("DisruptionTarget").reason == "PreemptionByScheduler"
    [event] = [event for event in pod.events if event.reason == "Evict"]
    assert f"because of {scene.action}: PodGroup default/high takes its place, as " in event.message
    assert "Evict" in low.reasons
    assert pod.manifest["metadata"]["deletionGracePeriodSeconds"] == 90
    assert (high.bound, scene.victims) == (0, ["low-0"])
    scene.advance(15)
    assert high.bound == 1


def test_no_second_round_is_taken_while_the_first_terminates(scene):
    scene.add_nodes(3, gpu=8)
    scene.low("low", 3, gpu=8, min_member=1, stops_after="1h", terminationGracePeriodSeconds=600)
    scene.high(gpu=8, wait="3m")
    scene.restart()
    scene.advance("3m")
    assert len(scene.victims) == 1


def test_the_room_is_released_when_the_claimant_leaves(scene):
    scene.add_nodes(1, gpu=8)
    scene.low("low", gpu=8, stops_after="20s")
    high = scene.high(2, gpu=4)
    scene.delete(high.pods[0])
    other = scene.low("other", gpu=8)
    assert nominations(high) == [None]
    scene.advance(30)
    assert other.running == 1


@pytest.mark.parametrize(
    ("action", "when"), [("preempt", "crash_after_write"), ("gangreclaim", "crash_before_write")]
)
def test_a_crash_at_any_write_costs_no_further_victim(action, when):
    for count in itertools.count(1):
        scene = Scene(action)
        scene.add_nodes(3, gpu=8)
        job = scene.submit("low", 3, gpu=8, min_available=1, queue="a", stops_after="10s")
        scene.advance(5)
        write = len(scene.writes) + count
        scene.inject(Faults(**{when: write}))
        high = scene.high(2, gpu=8, wait=30)
        assert (high.running, job.running, len(scene.victims)) == (2, 1, 2), count
        assert not job.status.get("retryCount")
        if len(scene.writes) < write:
            break


def test_a_namesake_of_the_victim_is_not_deleted_in_its_place():
    scene = Scene("preempt")
    scene.add_nodes(1, gpu=8)
    [pod] = scene.low("low", gpu=8).pods

    def swap(request):
        if isinstance(request, Delete):
            scene.refuse(None)
            scene.delete(pod, grace=0)
            scene.add_pod(pod.name, group="low")

    scene.refuse(swap)
    assert (scene.high(gpu=8).bound, pod.running) == (1, 1)


@pytest.mark.parametrize("status", [403, 503])
def test_a_refused_deletion_is_explained_and_lets_nobody_past_the_capability(status):
    scene = Scene("preempt")
    scene.add_nodes(4, gpu=8)
    scene.add_queue("a", capability={"nvidia.com/gpu": "8"})
    low = scene.low("low", gpu=8)
    other = scene.low("other", gpu=4)
    scene.refuse(lambda request: status if isinstance(request, Delete) else None)
    high = scene.high(gpu=4, wait=12)
    assert (low.running, high.bound, other.bound, nominations(high)) == (1, 0, 0, [None])
    assert ("refusal to delete" if status == 403 else "Evicting pods for it failed") in high.waiting_on
    scene.refuse(None)
    scene.advance(70)
    assert (low.running, high.running, other.running) == (0, 1, 1)


def test_another_victim_is_found_for_one_that_cannot_be_deleted(scene):
    scene.add_nodes(2, gpu=8)
    scene.low("low", 2, gpu=8, min_member=1)
    scene.refuse(
        lambda request: 403 if isinstance(request, Delete) and request.target.name == "low-1" else None
    )
    assert (scene.high(gpu=8).bound, scene.victims) == (1, ["low-0"])


def test_nothing_is_evicted_until_the_hold_is_stored():
    scene = Scene("preempt")
    scene.add_nodes(1, gpu=8)
    scene.low("low", gpu=8)
    scene.refuse(lambda r: 503 if isinstance(r, Patch) and "nominatedNodeName" in str(r.body) else None)
    scene.high(gpu=8, wait=60)
    assert scene.victims == []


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


@pytest.mark.parametrize("where", ["pod", "class"])
def test_a_claimant_that_never_preempts_waits(scene, where):
    scene.add_nodes(1, gpu=8)
    scene.low("low", gpu=8)
    scene.add_priority_class("polite", 100, preemptionPolicy="Never")
    scene.high(gpu=8, **({"preemptionPolicy": "Never"} if where == "pod" else {"priority_class": "polite"}))
    assert scene.victims == []


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"labels": EXEMPT}, "volcano.sh/preemptable"),
        ({"annotations": {"volcano.sh/preemptable": "nonsense"}}, "volcano.sh/preemptable"),
        ({"namespace": "kube-system"}, "conformance"),
    ],
)
def test_only_the_protection_that_stands_in_the_way_is_named(scene, options, named):
    scene.add_node("big", gpu=8)
    scene.add_node("crowded", gpu=8)
    scene.low("safe", gpu=8, **options, **on("big"))
    scene.add_pod("foreign", gpu=4, node="crowded", schedulerName="other")
    scene.low("covered", gpu=4, labels={"app": "web"})
    budget(scene, allowed=0)
    high = scene.high(gpu=8)
    assert named in high.waiting_on
    assert "PodDisruptionBudget" not in high.waiting_on
    assert scene.victims == []


def test_lifting_a_protection_lets_the_claimant_go_ahead_at_once(scene):
    scene.add_nodes(1, gpu=8)
    low = scene.low("low", gpu=8, annotations=EXEMPT)
    high = scene.high(gpu=8)
    scene.patch(low.pods[0], {"metadata": {"annotations": {"volcano.sh/preemptable": "true"}}})
    scene.advance(5)
    assert high.bound == 1


def budget(scene, allowed, healthy=0):
    status = {"disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": healthy - allowed}
    scene.apply(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "web", "namespace": "default"},
            "spec": {"selector": {"matchLabels": {"app": "web"}}},
            "status": status,
        }
    )


def test_a_budget_counts_evictions_that_its_status_does_not_show_yet(scene):
    scene.add_nodes(4, gpu=8)
    scene.low("web", 4, gpu=8, min_member=1, labels={"app": "web"}, stops_after="20s")
    budget(scene, allowed=1, healthy=4)
    pair = scene.high(2, gpu=8, name="pair")
    assert (scene.victims, 'PodDisruptionBudget "default/web"' in pair.waiting_on) == ([], True)
    scene.delete(pair)
    first, second = scene.high(gpu=8, name="first"), scene.high(gpu=8, name="second")
    scene.restart()
    scene.advance("2m")
    assert (first.running, second.running, len(scene.victims)) == (1, 0, 1)
    budget(scene, allowed=1, healthy=3)
    scene.advance(25)
    assert second.running == 1


@pytest.mark.parametrize("action", ["gangpreempt", "gangreclaim"])
def test_gang_actions_can_be_kept_from_breaking_gangs(action):
    arguments = f"configurations: [{{name: {action}, arguments: {{allowWholeBundle: false}}}}]"
    scene = Scene(action, config(action) + arguments)
    scene.add_nodes(2, gpu=8)
    scene.low("rigid", 2, gpu=8)
    assert ("minMember" in scene.high(gpu=8).waiting_on, scene.victims) == (True, [])


def test_a_queue_that_is_not_reclaimable_keeps_what_it_has():
    scene = Scene("reclaim")
    scene.add_nodes(1, gpu=8)
    scene.add_queue("a", reclaimable=False)
    scene.low("low", 8, gpu=1, min_member=1)
    assert ('reclaimable: false on queue "a"' in scene.high(gpu=1).waiting_on, scene.victims) == (True, [])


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
