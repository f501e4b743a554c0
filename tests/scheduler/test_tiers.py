"""How tiers combine, and what switches and actions turn off."""

import json

import pytest

from tests.support.cluster import Cluster


def configured(*tiers, actions="enqueue, allocate, backfill"):
    """Each tier is a list of plugins, by name or as mappings."""
    plugins = [[{"name": p} if isinstance(p, str) else p for p in tier] for tier in tiers]
    return Cluster(json.dumps({"actions": actions, "tiers": [{"plugins": tier} for tier in plugins]}))


def off(name, switch):
    return {"name": name, switch: False}


@pytest.mark.parametrize(
    ("tiers", "bound"),
    [
        ([["priority"], ["drf"]], (0, 4)),
        ([["drf"], ["priority"]], (2, 2)),
        ([[off("priority", "enableJobOrder"), "drf"]], (2, 2)),
        ([], (4, 0)),
    ],
)
def test_the_first_plugin_that_sees_a_difference_orders_gangs(tiers, bound):
    cluster = configured(*tiers)
    cluster.add_nodes(1, cpu=4)
    cluster.add_priority_class("high", 100)
    usual = cluster.add_gang("a", 4, min_member=1)
    urgent = cluster.add_gang("b", 4, min_member=1, priority_class="high")
    cluster.advance(1)
    assert (usual.bound, urgent.bound) == bound


@pytest.mark.parametrize(
    ("tiers", "phase"),
    [
        ([["overcommit", "proportion"]], "Pending"),
        ([["overcommit"], ["proportion"]], "Inqueue"),
        ([["gang"], ["proportion"], ["overcommit"]], "Pending"),
        ([[off("overcommit", "enableJobEnqueued")], ["proportion"]], "Pending"),
        ([[off("proportion", "enableJobEnqueued")]], "Inqueue"),
    ],
)
def test_a_refusal_wins_in_its_tier_and_a_permit_skips_later_tiers(tiers, phase):
    cluster = configured(*tiers)
    cluster.add_nodes(1)
    cluster.add_queue("team", capability={"cpu": "1"})
    job = cluster.submit("job", cpu=2, queue="team")
    cluster.advance(5)
    assert (job.group.phase, job.bound) == (phase, 0)


@pytest.mark.parametrize(("plugin", "bound"), [("gang", 0), (off("gang", "enableJobReady"), 2), ("drf", 2)])
def test_without_gang_readiness_pods_start_singly(plugin, bound):
    cluster = configured([plugin])
    cluster.add_nodes(1, cpu=2)
    gang = cluster.add_gang("g", 3)
    cluster.advance("2m")
    assert gang.bound == bound


@pytest.mark.parametrize(
    ("plugin", "bound"),
    [
        ("predicates", 0),
        (off("predicates", "enablePredicate"), 1),
        ({"name": "predicates", "arguments": {"predicate.TaintTolerationEnable": False}}, 1),
    ],
)
def test_a_filter_can_be_switched_off(plugin, bound):
    cluster = configured([plugin])
    cluster.add_nodes(1, taints=["team=a"])
    gang = cluster.add_gang("g")
    cluster.advance(1)
    assert gang.bound == bound


@pytest.mark.parametrize(("switch", "bound"), [(True, (0, 1)), (False, (1, 0))])
def test_a_queue_of_higher_priority_goes_first(switch, bound):
    cluster = configured([{"name": "proportion", "enableQueueOrder": switch}])
    cluster.add_nodes(1, gpu=1)
    cluster.add_queue("a")
    cluster.add_queue("b", priority=1)
    gangs = [cluster.add_gang(queue, queue=queue, gpu=1) for queue in "ab"]
    cluster.advance(1)
    assert tuple(gang.bound for gang in gangs) == bound


def test_without_enqueue_everything_is_admitted():
    cluster = configured(["gang", "overcommit"], actions="allocate")
    job = cluster.submit("job", 2)
    cluster.advance(5)
    assert (job.group.phase, len(job.pods)) == ("Inqueue", 2)


@pytest.mark.parametrize(
    ("has", "lacks", "cpu"), [("allocate", "backfill", None), ("backfill", "allocate", 1)]
)
def test_a_pod_names_the_action_that_it_lacks(has, lacks, cpu):
    cluster = configured(["gang"], actions=has)
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", cpu=cpu)
    cluster.advance(5)
    assert gang.waiting_on == f'The scheduler configuration lacks the action "{lacks}".'


@pytest.mark.parametrize("actions", ["backfill, allocate, enqueue", "enqueue, allocate, allocate, backfill"])
def test_actions_work_in_any_order_and_twice(actions):
    cluster = configured(["gang"], actions=actions)
    cluster.add_nodes(1)
    gang = cluster.add_gang("g", [{}, {"cpu": None}, {}, {"cpu": None}], min_member=2)
    cluster.advance()
    assert gang.bound == 4


def test_a_new_configuration_applies_at_once_and_keeps_the_books(cluster):
    cluster.add_nodes(1, cpu=3)
    cluster.add_gang("running")
    cluster.advance(1)
    gang = cluster.add_gang("g", 3)
    cluster.advance(5)
    assert gang.bound == 0
    cluster.configure("actions: allocate")
    cluster.advance()
    assert gang.bound == 2
