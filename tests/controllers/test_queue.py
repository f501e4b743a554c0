"""Queues: the built-in ones, states, Commands, and reports of mistakes."""

import pytest

from pumice.api import keys
from pumice.simulator.faults import Faults
from tests.support import manifests
from tests.support.cluster import Cluster


def test_root_and_default_exist_from_the_start_and_come_back(cluster):
    for _ in range(2):
        cluster.advance("1s")
        default, root = cluster.list("Queue")
        assert (root.name, root.spec) == ("root", {"weight": 1, "reclaimable": False})
        assert default.spec == {"weight": 1, "reclaimable": True, "parent": "root"}
        assert (root.phase, default.phase) == ("Open", "Open")
        cluster.delete(default)
        cluster.delete(root)


def test_a_new_queue_opens_under_root(cluster):
    research = cluster.add_queue("research")
    cluster.advance("1s")
    assert (research.phase, research.spec["parent"]) == ("Open", "root")


def test_what_the_operator_chose_stays(cluster):
    default = cluster.add_queue("default", weight=7, parent="shared")
    cluster.patch(default, {"status": {"state": "Closed"}})
    cluster.advance("1m")
    assert (default.phase, default.spec) == ("Closed", {"weight": 7, "parent": "shared"})


def command(cluster, action, name, kind="Queue"):
    target = {"apiVersion": manifests.SCHEDULING, "kind": kind, "name": name, "uid": "any"}
    # Names sort against the order of creation, which is the one that counts.
    metadata = {"name": f"command-{10**6 - cluster.server.version}", "namespace": "default"}
    head = {"apiVersion": "bus.volcano.sh/v1alpha1", "kind": "Command", "metadata": metadata}
    return cluster.apply({**head, "action": action, "target": target})


def family(cluster):
    parents = {"org": "root", "team": "org", "squad": "team", "idle": "org"}
    return [cluster.add_queue(name, parent=parent) for name, parent in parents.items()]


def states(queues):
    return [queue.phase for queue in queues]


def test_a_queue_is_closing_while_a_podgroup_names_it_and_its_work_runs_on(cluster):
    cluster.add_nodes(1)
    research = cluster.add_queue("research")
    gang = cluster.add_gang("gang", 2, queue="research")
    cluster.advance("5s")
    command(cluster, "CloseQueue", "research")
    cluster.advance("5s")
    assert (research.phase, gang.running) == ("Closing", 2)
    cluster.delete(gang)
    cluster.advance("5s")
    assert research.phase == "Closed"
    command(cluster, "OpenQueue", "research")
    cluster.advance("5s")
    assert (research.phase, research.reasons) == ("Open", ["CloseQueue", "CloseQueue", "OpenQueue"])


def test_reopening_restores_only_the_children_that_the_parent_closed(cluster):
    org, team, _, idle = queues = family(cluster)
    cluster.patch(idle, {"status": {"state": "Closed"}})
    cluster.patch(org, {"status": {"state": "Closed"}})
    cluster.advance("5s")
    assert states(queues) == ["Closed"] * 4
    assert [q.annotations.get(keys.CLOSED_BY_PARENT) for q in queues] == [None, "true", "true", None]
    cluster.patch(org, {"status": {"state": "Open"}})
    cluster.advance("5s")
    assert states(queues) == ["Open", "Open", "Open", "Closed"]
    assert team.annotations[keys.CLOSED_BY_PARENT] == "false"


def test_no_child_opens_under_a_closed_parent(cluster):
    _, team, _, idle = queues = family(cluster)
    command(cluster, "CloseQueue", "org")
    cluster.advance("5s")
    command(cluster, "OpenQueue", "team")
    cluster.patch(idle, {"status": {"state": "Open"}})
    late = cluster.add_queue("late", parent="org")
    cluster.advance("5s")
    assert states([*queues, late]) == ["Closed"] * 5
    assert team.reasons[-1] == "CommandIgnored"


def test_root_never_closes(cluster):
    command(cluster, "CloseQueue", "root")
    cluster.advance("5s")
    root = cluster.get("Queue", "root")
    cluster.patch(root, {"status": {"state": "Closed"}})
    cluster.advance("5s")
    assert (root.phase, root.reasons) == ("Open", ["CommandIgnored", "OpenQueue"])
    assert cluster.get("Queue", "default").reasons == []


def run_a_script_within_one_second(cluster):
    queues = family(cluster)
    for line in (
        "Close squad",
        "Close org",
        "Close idle",
        "Open org",
        "Open squad",
        "Open idle",
        "Close idle",
    ):
        verb, name = line.split()
        command(cluster, f"{verb}Queue", name)
    cluster.advance("5m")
    cluster.inject()
    cluster.advance("2m")
    assert (states(queues), cluster.list("Command")) == (["Open", "Open", "Open", "Closed"], [])


def test_commands_take_effect_in_order_through_a_crash_at_any_write(cluster):
    run_a_script_within_one_second(cluster)
    for write in range(1, len(cluster.writes) + 1):
        run_a_script_within_one_second(Cluster(faults=Faults(crash_before_write=write)))
        run_a_script_within_one_second(Cluster(faults=Faults(crash_after_write=write)))


@pytest.mark.parametrize("seed", range(20))
def test_commands_take_effect_in_order_through_lag_and_lost_replies(seed):
    run_a_script_within_one_second(Cluster(faults=Faults.everything(seed)))


@pytest.mark.parametrize(
    ("action", "name", "kind", "why"),
    [
        ("CloseQueue", "absent", "Queue", "does not exist"),
        ("CloseQueue", "a/b", "Queue", "no valid name"),
        ("CloseQueue", "default", "PodGroup", "its target is not"),
        ("DrainQueue", "default", "Queue", "takes only"),
    ],
)
def test_a_command_that_cannot_be_obeyed_gets_an_event_and_goes(cluster, action, name, kind, why):
    stray = command(cluster, action, name, kind)
    cluster.advance("5s")
    default = cluster.get("Queue", "default")
    (event,) = stray.events + default.events
    assert (stray.exists, default.phase, event.warning) == (False, "Open", True)
    assert why in event.message


def problems(cluster):
    cluster.advance("5s")
    return {
        q.name: q.annotations[keys.PROBLEM] for q in cluster.list("Queue") if keys.PROBLEM in q.annotations
    }


def hierarchy(path, weights):
    return {"metadata": {"annotations": {keys.HIERARCHY: path, keys.HIERARCHY_WEIGHTS: weights}}}


@pytest.mark.parametrize(
    ("change", "culprit", "fragment"),
    [
        ({"spec": {"deserved": {"cpu": "lots"}}}, "team", "not a quantity"),
        ({"spec": {"deserved": {"cpu": 1}}}, "team", "must be >= guarantee (2)"),
        ({"spec": {"capability": {"cpu": 3}}}, "team", "must be <= capability (3)"),
        ({"spec": {"capability": {"cpu": 20}}}, "team", "its ancestor org (10)"),
        ({"spec": {"deserved": {"cpu": 5}}}, "org", "deserved cpu adds up to 9"),
        ({"spec": {"guarantee": {"resource": {"cpu": 3}}}}, "org", "guarantee cpu adds up to 5"),
        ({"spec": {"parent": "team"}}, "team", "its own parent"),
        ({"spec": {"parent": "absent"}}, "team", "does not exist"),
        ({"status": {"state": "Unknown"}}, "team", "must be Open or Closed"),
        (hierarchy("root/a/b", "1/2"), "team", "same length"),
        (hierarchy("root/a", "1/nan"), "team", "positive numbers"),
        (hierarchy("root/peer/a", "1/1/1"), "peer", "ancestor of that of queue team"),
    ],
)
def test_a_mistake_is_reported_on_one_queue_until_it_is_fixed(cluster, change, culprit, fragment):
    def amounts(guarantee, deserved, capability):
        cpu = {"deserved": {"cpu": deserved}, "capability": {"cpu": capability}}
        return {"guarantee": {"resource": {"cpu": guarantee}}, **cpu}

    cluster.add_queue("org", **amounts(4, 8, 10))
    cluster.patch(cluster.add_queue("peer", parent="org", **amounts(2, 4, 10)), hierarchy("root/peer", "1/1"))
    team = cluster.add_queue("team", parent="org", **amounts(2, 4, 10))
    assert problems(cluster) == {}
    sound = {"spec": team.spec, "status": {"state": "Open"}, **hierarchy(None, None)}
    cluster.patch(team, change)
    assert list(problems(cluster)) == [culprit]
    assert fragment in problems(cluster)[culprit]
    assert cluster.get("Queue", culprit).reasons.count("Invalid") == 1
    cluster.patch(team, sound)
    assert problems(cluster) == {}


def test_cycles_deleted_parents_and_depth_are_reported(cluster):
    org, *_ = family(cluster)
    cluster.patch(org, {"spec": {"parent": "team"}})
    assert list(problems(cluster)) == ["org", "team"]
    cluster.delete(org)
    assert list(problems(cluster)) == ["idle", "team"]
    cluster.add_queue("org")
    for name, parent in (("four", "squad"), ("five", "four"), ("six", "five")):
        cluster.add_queue(name, parent=parent)
    assert list(problems(cluster)) == ["six"]


def test_a_queue_that_gets_children_while_it_runs_pods_says_so(cluster):
    cluster.add_nodes(1)
    gang = cluster.add_gang("gang")
    cluster.add_queue("child", parent="default")
    assert list(problems(cluster)) == ["default"]
    cluster.delete(gang)
    assert problems(cluster) == {}


def test_hierarchy_annotations_are_made_to_start_at_root(cluster):
    queue = cluster.patch(cluster.add_queue("dev"), hierarchy("eng/dev", "2/3"))
    cluster.advance("5s")
    assert queue.annotations == hierarchy("root/eng/dev", "1/2/3")["metadata"]["annotations"]
