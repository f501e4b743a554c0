"""A shadow beside the simulator's live scheduler."""

import random
from dataclasses import replace

import pytest

from pumice.api.inputs import Listed, Seen
from pumice.api.kubernetes.pod import Pod
from pumice.core import Options
from pumice.scheduler.config import DEFAULT, PRESETS, parse_config
from pumice.shadow import history
from pumice.shadow.differences import Shadow
from tests.support.cluster import Cluster


def conf(*plugins, actions="enqueue, allocate, backfill"):
    listed = ", ".join(f"{{name: {plugin}}}" for plugin in (*plugins, "predicates"))
    return f"actions: {actions}\ntiers: [{{plugins: [{listed}]}}]"


GANG = "gang, enablePreemptable: false"
FREE = conf("priority", GANG)
QUOTAS = conf("priority", GANG, "proportion")
PREEMPTING = conf("priority", GANG, actions="enqueue, allocate, preempt")


class Beside:
    def __init__(self, live, config, nodes=2):
        self.cluster = cluster = Cluster(live)
        cluster.add_nodes(nodes, gpu=8)
        cluster.add_queue("small", capability={"nvidia.com/gpu": "8"})
        cluster.add_priority_class("high", 100)
        cluster.advance(1)
        self.shadow = Shadow(Options(parse_config(config)), 20, cluster.now)
        for kind in self.shadow.kinds:
            objects = [stored.object for stored in cluster.server[kind].values()]
            self.shadow.history.receive(Listed(kind, objects, cluster.server.version), cluster.now)
        cluster.server.watchers.append(self._watch)

    def _watch(self, stored, deleted):
        if stored.kind in self.shadow.kinds:
            self.shadow.history.receive(Seen(stored.kind, stored.object, deleted), self.cluster.now)

    def advance(self, seconds):
        """Returns the differences that hold in the end."""
        for _ in range(seconds // 5):
            self.cluster.advance(5)
            self.shadow.end(self.shadow.begin(self.cluster.now)(), self.cluster.now)
        return {(row["kind"], row["name"]): row["detail"] for row in self.shadow.report()["differences"]}

    @property
    def totals(self):
        return {kind: count for kind, count in self.shadow.totals.items() if count}


def test_a_job_that_is_not_even_admitted_would_start_until_it_really_does():
    both = Beside(QUOTAS, FREE)
    both.cluster.submit("first", gpu=8, queue="small", runs_for="1m")
    both.advance(5)
    second = both.cluster.submit("second", pods=2, gpu=4, queue="small")
    assert both.advance(15) == {}
    assert both.advance(30) == {("would_start", "second"): "It has room for 2 pods."}
    assert len(both.cluster.list("Pod")) == 1

    assert both.advance(20) == {}
    assert second.running == 2
    assert both.totals == {"would_start": 1, "agreed": 2}


def test_imagined_starts_take_room_from_each_other_and_none_from_the_next_round():
    both = Beside(QUOTAS, FREE)
    for name in ("a", "b", "c"):
        both.cluster.submit(name, gpu=8, queue="small")
        both.advance(5)
    assert list(both.advance(30)) == [("would_start", "b")]
    both.cluster.submit("other", gpu=8)
    assert both.advance(30) == {}
    assert both.totals == {"would_start": 1, "agreed": 2}


def test_a_start_past_the_shadows_quota_differs_until_the_quota_would_do():
    both = Beside(FREE, QUOTAS)
    both.cluster.submit("first", gpu=8, queue="small", runs_for="1m")
    both.cluster.advance(3)
    both.cluster.submit("second", gpu=8, queue="small")
    ((who, detail),) = both.advance(40).items()
    assert who == ("would_not_start", "second")
    assert '"small"' in detail and "nvidia.com/gpu" in detail
    assert both.advance(30) == {}
    assert both.totals == {"would_not_start": 1, "agreed": 1}


def test_another_order_names_who_would_have_started_instead():
    both = Beside(conf(GANG), FREE, nodes=1)
    for name, options in (
        ("first", {"runs_for": "20s"}),
        ("old", {}),
        ("urgent", {"priority_class": "high"}),
    ):
        both.cluster.submit(name, gpu=8, **options)
        both.advance(5)
    ((who, detail),) = both.advance(40).items()
    assert who == ("would_not_start", "old")
    assert detail.endswith("default/urgent would have started instead.")


def test_evictions_name_the_victim_and_the_claimant_and_end_with_a_new_configuration():
    both = Beside(FREE, PREEMPTING, nodes=1)
    low = both.cluster.submit("low", pods=2, gpu=4)
    both.advance(5)
    both.cluster.submit("urgent", gpu=8, priority_class="high")
    assert both.advance(30) == {
        ("would_start", "urgent"): "It would evict 2 pods first.",
        (
            "would_evict",
            "low",
        ): "It would lose 2 pods, because of preempt: Job default/urgent takes its place, "
        "as its priority 100 is above this pod's 0.",
    }
    assert low.running == 2
    both.shadow.options = replace(both.shadow.options, config=parse_config(FREE))
    assert both.advance(5) == {}


def test_a_live_scheduler_that_is_slower_or_picks_other_nodes_does_not_differ():
    both = Beside(conf(GANG, "nodeorder"), conf(GANG, "binpack"))
    both.cluster.stop()
    gangs = [both.cluster.add_gang(name, gpu=4, cpu=8) for name in ("a", "b")]
    both.advance(15)
    both.cluster.start()
    both.advance(5)
    assert [gang.running for gang in gangs] == [1, 1]
    # Packed, the two would have left it a node. As they really are, it has none.
    whole = both.cluster.add_gang("whole", gpu=8)
    assert both.advance(60) == {}
    assert whole.running == 0
    assert both.totals == {"agreed": 2}


@pytest.mark.parametrize("then", ["cordon", "rival"])
def test_what_happens_just_after_a_start_is_not_held_against_it(then):
    both = Beside(FREE, FREE, nodes=1)
    both.cluster.submit("first", gpu=8)
    both.cluster.advance(0.1)
    if then == "cordon":
        both.cluster.patch(both.cluster.get("Node", "node-0"), {"spec": {"unschedulable": True}})
    else:
        both.cluster.submit("urgent", gpu=8, priority_class="high")
    both.advance(60)
    assert both.totals == {"agreed": 1}


def test_a_rival_that_came_while_the_bind_was_under_way_is_not_held_against_it():
    both = Beside(FREE, FREE, nodes=1)
    both.cluster.stop()
    both.cluster.add_gang("first", gpu=8)
    both.cluster.advance(5)
    both.cluster.add_gang("urgent", gpu=8, priority_class="high")
    both.cluster.server.bind("default/first-0", "node-0")
    both.advance(60)
    assert both.totals == {"agreed": 1}


def test_pods_that_the_api_server_refuses_are_not_imagined():
    both = Beside(FREE, FREE)
    both.cluster.refuse(lambda request: 403 if getattr(request, "kind", None) is Pod else None)
    both.cluster.allow_errors = True
    both.cluster.submit("refused", gpu=8)
    assert both.advance(60) == {}
    assert both.cluster.list("PodGroup") and not both.cluster.list("Pod")


def test_an_outage_does_not_count_towards_the_grace_period():
    both = Beside(FREE, FREE)
    both.cluster.stop()
    both.cluster.add_gang("waiting", gpu=8)
    both.advance(5)
    both.shadow.interrupt("no answer")
    assert both.shadow.report()["problem"] == "It cannot compare: no answer"
    both.cluster.advance("5m")
    assert both.advance(15) == {}
    assert list(both.advance(15)) == [("would_start", "waiting")]
    assert (both.shadow.report()["problem"], both.shadow.report()["count"]) == ("", 1)


def test_an_extender_has_no_say():
    arguments = "{extender.urlPrefix: 'http://127.0.0.1:1', extender.predicateVerb: predicate}"
    both = Beside(FREE, conf(GANG, f"extender, arguments: {arguments}"))
    both.cluster.submit("job", gpu=8)
    both.advance(30)
    assert both.totals == {"agreed": 1}


def test_many_doubtful_starts_are_spread_over_rounds():
    both = Beside(FREE, QUOTAS, nodes=12)
    for number in range(12):
        both.cluster.submit(f"job-{number}", gpu=8, queue="small")
        both.cluster.advance(3)
    both.advance(40)
    assert both.totals == {"would_not_start": 11, "agreed": 1}


def test_a_start_whose_moment_is_forgotten_gets_no_verdict(monkeypatch):
    monkeypatch.setattr(history, "MOST_CHANGES", 2)
    both = Beside(FREE, QUOTAS)
    both.cluster.submit("big", pods=2, gpu=8, queue="small")
    both.advance(30)
    assert both.totals == {}


def churn(seed, live, config):
    both, chance = Beside(live, config, nodes=4), random.Random(seed)
    for name in ("a", "b"):
        both.cluster.add_queue(name, deserved={"nvidia.com/gpu": "12", "cpu": "100"})
    for number in range(24):
        both.cluster.submit(
            f"job-{number}",
            pods=chance.randint(1, 3),
            gpu=chance.choice([1, 2, 4, 8]),
            queue=chance.choice(["a", "b", "small"]),
            priority_class=chance.choice([None, None, "high"]),
            runs_for=f"{chance.randint(10, 120)}s",
        )
        both.cluster.advance(chance.choice([0, 0.3, 2]))
        both.advance(chance.choice([0, 0, 5, 10]))
    both.advance(120)
    return both.totals


@pytest.mark.parametrize(
    "config", [DEFAULT, PRESETS["gpu-cluster"].read_text()], ids=["default", "gpu-cluster"]
)
def test_the_same_configuration_never_differs(config):
    totals = churn(14, config, config)
    assert totals.keys() == {"agreed"} and totals["agreed"] > 10
