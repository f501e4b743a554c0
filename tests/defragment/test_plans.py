"""What the planner chooses. Nothing is carried out here."""

import msgspec
import pytest

from pumice.api import keys
from pumice.api.kubernetes.selectors import LabelSelector
from pumice.controllers.migration.settings import MigrationSettings
from pumice.defragment.movable import Movable
from pumice.defragment.planner import Planner
from pumice.defragment.search import search
from pumice.defragment.settings import Arguments, Settings
from tests.support.scattered import MIGRATION, scatter


def look(cluster, migration=MIGRATION, arguments=None, **settings):
    cluster.advance("6m")
    state = cluster.scheduler.state

    def books():
        tasks = {uid: (task.status, task.node) for uid, task in state.tasks.items()}
        return (
            tasks,
            [state.nodes.fill(row) for row, _ in state.nodes],
            dict(state.queue("default").allocated),
        )

    before = books()
    found = search(
        cluster.scheduler.placement, Settings(arguments or Arguments(), migration, **settings), cluster.now
    )
    assert books() == before
    return found


def moves(found):
    return sorted((move.pod, move.source, move.target) for move in found.plan.moves)


def test_the_node_with_the_fewest_pods_is_cleared_into_the_smallest_gap(cluster):
    scatter(cluster, [1, 1], [3], [4], [5])
    cluster.submit("big", gpu=8)
    found = look(cluster)
    assert moves(found) == [("n1-0-worker-0", "node-1", "node-3")]
    assert [(held.node, held.pods) for held in found.plan.holds] == [("node-1", ("big-worker-0",))]
    assert found.plan.moves[0].frees == {"cpu": "1", keys.GPU: "3"}


def test_a_free_node_is_held_too_and_takes_no_moved_pod(cluster):
    scatter(cluster, [], [2], [4])
    cluster.submit("big", 2, gpu=8)
    found = look(cluster)
    assert [held.node for held in found.plan.holds] == ["node-0", "node-1"]
    assert moves(found) == [("n1-0-worker-0", "node-1", "node-2")]


def test_nothing_moves_unless_the_whole_gang_would_start(cluster):
    scatter(cluster, [1], [5], [5], [5])
    cluster.submit("big", 2, gpu=8)
    found = look(cluster)
    assert (found.plan, found.stuck) == (None, ["default/" + cluster.get("Job", "big").group.name])


def test_a_gang_that_exceeds_the_free_gpus_or_its_quota_is_not_helped(cluster):
    scatter(cluster, [4], [4])
    cluster.add_queue("small", capability={keys.GPU: "4"})
    cluster.add_gang("too-big", 2, gpu=8)
    cluster.add_gang("over-quota", gpu=8, queue="small")
    found = look(cluster)
    assert (found.plan, found.stuck) == (None, [])


def test_a_gang_must_have_waited(cluster):
    scatter(cluster, [4], [4])
    cluster.submit("big", gpu=8)
    assert not look(cluster, arguments=Arguments(min_wait="10m")).plan
    assert look(cluster, arguments=Arguments(min_wait="10m")).plan


def test_a_target_must_pass_the_pods_own_filters(cluster):
    scatter(cluster, [], [4], [4])
    cluster.submit("pinned", gpu=1, nodeSelector={"kubernetes.io/hostname": "node-0"})
    cluster.advance("1s")
    cluster.submit("big", gpu=8)
    assert moves(look(cluster)) == [("n1-0-worker-0", "node-1", "node-2")]


def test_a_gang_that_moves_whole_counts_with_all_its_pods(cluster):
    scatter(cluster, [], [6], [6], [6], [6], annotations={keys.PREEMPTABLE: "false"})
    pair = cluster.add_gang(
        "pair", [{"node": "node-0"}, {"node": "node-1"}], gpu=1, annotations={keys.MIGRATE: "gang"}
    )
    cluster.advance("1s")
    cluster.submit("big", gpu=8)
    bare = MigrationSettings(skip_check_expected_replicas=True, evict_all_bare_pods=True)
    found = look(cluster, bare)
    assert [(move.pod, move.along_with) for move in found.plan.moves] == [
        ("pair-0", ""),
        ("pair-1", "pair-0"),
    ]
    assert all(move.target not in ("node-0", move.source) for move in found.plan.moves)
    assert not look(cluster, bare, Arguments(max_pods_to_move=1)).plan
    for pod in pair.pods:
        cluster.patch(pod, {"metadata": {"annotations": {keys.MIGRATE: None}}})
    assert not look(cluster, bare).plan


@pytest.mark.parametrize(
    "limit",
    [
        {"most_in_total": 1},
        {"most_per_node": 1},
        {"most_per_namespace": 1},
        {"node_selectors": (LabelSelector({"kubernetes.io/hostname": "elsewhere"}),)},
        {"migration": MigrationSettings()},
    ],
)
def test_caps_and_filters_are_honoured(cluster, limit):
    scatter(cluster, [2, 2], [2, 2])
    cluster.submit("big", gpu=8)
    assert look(cluster).plan
    assert not look(cluster, **limit).plan


def test_a_disruption_budget_and_a_higher_priority_protect_pods(cluster):
    scatter(cluster, [], [], [3], [4])
    cluster.add_priority_class("high", 1000)
    cluster.stop()
    cluster.add_gang("urgent", gpu=1, node="node-0", priority_class="high")
    cluster.add_gang("served", gpu=1, node="node-1", labels={"app": "served"})
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "status": {"disruptionsAllowed": 0}}
    spec = {"selector": {"matchLabels": {"app": "served"}}}
    cluster.apply(budget | {"metadata": {"name": "served", "namespace": "default"}, "spec": spec})
    cluster.start()
    cluster.submit("big", gpu=8)
    bare = MigrationSettings(skip_check_expected_replicas=True, evict_all_bare_pods=True)
    assert [move.source for move in look(cluster, bare).plan.moves] == ["node-2"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"minWait": "soon"}, "minWait: 'soon' is not a duration"),
        ({"interval": "0s"}, "interval must be at least 1s"),
        ({"maxPodsToMove": 0}, "maxPodsToMove must be from 1 to 256"),
        ({"maxPods": 3}, "unknown field `maxPods`"),
    ],
)
def test_bad_arguments_are_named(given, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(given, Arguments)


def test_many_cheap_nodes_whose_pods_have_no_gap_left_do_not_hide_a_plan(cluster):
    cluster.add_nodes(110, gpu=8)
    cluster.add_node("gap", gpu=6)
    cluster.add_node("crumbs", gpu=8)
    for index in range(110):
        cluster.add_gang(f"large-{index}", gpu=6, node=f"node-{index}")
    for index in range(3):
        cluster.add_gang(f"crumb-{index}", gpu=2, node="crumbs")
    cluster.add_gang("big", 2, gpu=8)
    bare = MigrationSettings(skip_check_expected_replicas=True, evict_all_bare_pods=True)
    assert [held.node for held in look(cluster, bare).plan.holds] == ["node-0", "crumbs"]


@pytest.mark.parametrize(
    "marks",
    [{"labels": {keys.RESERVATION_IGNORED: "true"}}, {"annotations": {keys.RESERVATION_AFFINITY: "{}"}}],
)
def test_a_pod_that_would_not_take_the_room_reserved_for_it_stays(cluster, marks):
    scatter(cluster, [2], [4])
    cluster.patch(cluster.get("Pod", "n0-0-worker-0"), {"metadata": marks})
    cluster.submit("big", gpu=8)
    assert moves(look(cluster)) == [("n1-0-worker-0", "node-1", "node-0")]


def test_no_member_is_planned_onto_the_node_of_the_pod_that_its_job_names(cluster):
    scatter(cluster, [], [], [1], [1], annotations={keys.PREEMPTABLE: "false"})
    members = [{"node": "node-0"}, {"node": "node-1"}]
    cluster.add_gang("pair", members, gpu=4, annotations={keys.MIGRATE: "gang"})
    cluster.advance("1s")
    cluster.submit("big", gpu=8, nodeSelector={"kubernetes.io/hostname": "node-1"})
    cluster.advance("6m")
    state = cluster.scheduler.state
    settings = Settings(Arguments(), MigrationSettings(evict_all_bare_pods=True))
    movable, big = Movable(state, settings, cluster.now), state.tasks[cluster.get("Pod", "big-worker-0").uid]
    # The member that is looked at first gives its name to the job, though its node may not be cleared.
    movable.unit(state.tasks[cluster.get("Pod", "pair-0").uid])
    found = Planner(cluster.scheduler.placement, big.gang, movable, state.nodes.present).run([big])
    assert sorted(state.nodes.names[row] for row in found.targets.values()) == ["node-2", "node-3"]
