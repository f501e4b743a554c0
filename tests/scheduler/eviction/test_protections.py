"""Who may not be evicted, and who may not evict."""

import pytest

from pumice.api.kubernetes.budgets import PodDisruptionBudget
from tests.support import manifests
from tests.support.evictions import EXEMPT, Scene, budget, config, on


def test_nothing_is_evicted_for_a_gang_that_a_protected_node_keeps_from_starting(scene):
    scene.add_nodes(2, cpu=4)
    scene.low("safe", cpu=4, annotations=EXEMPT)
    scene.low("other", cpu=4)
    scene.add_queue("b", guarantee={"resource": {"cpu": "8"}} if "reclaim" in scene.action else {})
    high = scene.high(2, cpu=4)
    assert scene.victims == []
    assert 'protected by volcano.sh/preemptable: "false".' in high.waiting_on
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


def restarting(scene, name, action, chief):
    """A Job that can spare its worker, but for its policy. The chief has no GPU to give."""
    tasks = [manifests.task("chief", 1, **chief), manifests.task("worker", 1, gpu=8)]
    policies = [{"event": "PodEvicted", "action": action}]
    job = scene.submit(name, tasks=tasks, min_available=1, queue="a", job_spec={"policies": policies})
    scene.advance(5)
    return job


@pytest.mark.parametrize(
    ("chief", "named"),
    [
        ({"annotations": EXEMPT}, "volcano.sh/preemptable"),
        ({"labels": {"app": "web"}}, "PodDisruptionBudget"),
        ({"priorityClassName": "system-node-critical"}, "conformance"),
    ],
)
@pytest.mark.parametrize(("action", "spreads"), [("RestartJob", True), ("RestartTask", False)])
def test_a_pod_is_protected_by_the_peers_that_its_job_would_restart(scene, action, spreads, chief, named):
    scene.add_nodes(1, gpu=8)
    scene.add_priority_class("system-node-critical", 0)
    budget(scene, allowed=0)
    job = restarting(scene, "job", action, chief)
    high = scene.high(gpu=8, wait=30)
    assert (job.running, high.running) == ((2, 0) if spreads else (1, 1))
    assert (named in high.waiting_on) == spreads


@pytest.mark.parametrize(("allowed", "started"), [(1, 0), (2, 2)])
def test_a_budget_covers_all_the_restarts_of_one_plan(scene, allowed, started):
    scene.add_nodes(2, gpu=8)
    budget(scene, allowed)
    for name in ("first", "second"):
        restarting(scene, name, "RestartJob", {"labels": {"app": "web"}})
    scene.add_queue(
        "b", guarantee={"resource": {"nvidia.com/gpu": "16"}} if "reclaim" in scene.action else {}
    )
    assert (scene.high(2, gpu=8, wait=30).running, len(scene.victims)) == (started, started)


@pytest.mark.parametrize("event", ["PodEvicted", "PodFailed"])
def test_a_job_that_restarts_is_evicted_if_none_of_its_pods_is_protected(scene, event):
    scene.add_nodes(1, gpu=8)
    budget(scene, allowed=0)
    policies = [{"event": event, "action": "RestartJob"}]
    tasks = [manifests.task("chief", 1), manifests.task("worker", 1, gpu=8)]
    scene.submit("job", tasks=tasks, min_available=1, queue="a", job_spec={"policies": policies})
    scene.advance(5)
    assert (scene.high(gpu=8, wait=30).running, scene.victims) == (1, ["job-worker-0"])


def test_a_peer_that_has_finished_protects_no_more(scene):
    scene.add_nodes(1, gpu=8)
    restarting(scene, "job", "RestartJob", {"annotations": EXEMPT, "runs_for": "40s"})
    high = scene.high(gpu=8, wait=30)
    assert high.running == 0
    scene.advance(20)
    assert high.running == 1


def test_the_work_of_a_budget_grows_no_faster_than_the_job_that_it_protects(monkeypatch):
    covers, asked = PodDisruptionBudget.covers, []
    monkeypatch.setattr(PodDisruptionBudget, "covers", lambda *given: asked.append(0) or covers(*given))

    def work(pods):
        scene = Scene("preempt")
        scene.add_nodes(pods // 8, gpu=8)
        budget(scene, allowed=0)
        tasks = [manifests.task("worker", pods, gpu=1, labels={"app": "web"})]
        policies = [{"event": "PodEvicted", "action": "RestartJob"}]
        scene.submit("job", tasks=tasks, queue="a", job_spec={"policies": policies})
        scene.advance(5)
        asked.clear()
        assert "PodDisruptionBudget" in scene.high(gpu=8).waiting_on
        return len(asked)

    assert 0 < work(64) <= 4 * work(16)
