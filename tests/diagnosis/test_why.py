"""Diagnoses of simulated clusters. Remedies are applied from their JSON, as a user's script would."""

import msgspec
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from pumice.api import keys
from pumice.diagnosis.reading import published_options
from pumice.diagnosis.whatif import CannotKnow, Snapshot
from pumice.diagnosis.why import diagnose
from tests.support.cluster import Cluster
from tests.support.manifests import reservation


def snapshot(cluster):
    options = published_options(cluster.get("Queue", "root").annotations)
    kinds = cluster.simulation.pumice.core.kinds
    return Snapshot(
        [s.document for kind in kinds for s in cluster.server[kind].values()], options, cluster.now
    )


def ask(cluster, subject, **options):
    cluster.advance("5s")
    return diagnose(subject.object, snapshot(cluster), **options)


def summaries(found):
    return [remedy.summary for remedy in found.remedies]


def command(cluster, queue, action):
    target = cluster.get("Queue", queue).object.as_owner()
    head = {"apiVersion": "bus.volcano.sh/v1alpha1", "kind": "Command", "metadata": {"name": action.lower()}}
    cluster.apply({**head, "action": action, "target": target})


def apply(cluster, remedy):
    for change in msgspec.to_builtins(remedy)["changes"]:
        match change["type"]:
            case "scale":
                cluster.patch(
                    cluster.get(change["kind"], change["name"], change["namespace"]), change["patch"]
                )
            case "raiseQuota":
                cluster.patch(cluster.get("Queue", change["queue"]), change["patch"])
            case "createQueue":
                cluster.add_queue(change["queue"])
            case "openQueue":
                command(cluster, change["queue"], "OpenQueue")
            case "uncordon":
                for name in change["nodes"]:
                    cluster.patch(cluster.get("Node", name), {"spec": {"unschedulable": False}})
            case "addNodes":
                gpus = cluster.get("Node", change["like"]).status["allocatable"][keys.GPU]
                cluster.add_nodes(change["count"], prefix="new", gpu=gpus)


def test_a_job_too_big_for_the_cluster_gets_fewer_workers_or_more_nodes_of_the_right_kind(cluster):
    cluster.add_nodes(2, prefix="cpu")
    cluster.add_nodes(6, prefix="gpu", gpu=8)
    found = ask(cluster, cluster.submit("train", pods=8, gpu=8))
    assert summaries(found) == ["starts now with 6 workers", "needs 2 more nodes like gpu-0"]
    gpus = next(row for row in found.numbers if row.resource == keys.GPU)
    assert (found.reason, gpus.needs, gpus.cluster_free) == ("Unschedulable", "64", "48")


def test_reserved_room_is_not_offered_to_a_stranger(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.apply(reservation("kept", gpu=8))
    cluster.apply(reservation("too-big", gpu=16))
    cluster.advance("5s")
    found = ask(cluster, cluster.submit("train", pods=2, gpu=8))
    assert summaries(found) == ["starts now with 1 worker", "needs 1 more node like node-0"]


def test_gangs_ahead_take_their_room_first(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.submit("running", pods=2, gpu=8)
    cluster.advance("5s")
    cluster.submit("earlier", pods=2, gpu=8)
    cluster.advance("5s")
    found = ask(cluster, cluster.submit("train", pods=2, gpu=8))
    assert summaries(found) == ["needs 4 more nodes like node-0"]
    assert (found.place.position, found.place.waiting, found.place.ahead) == (2, 2, ("default/earlier",))


@pytest.mark.parametrize(
    ("nodes", "remedy"),
    [
        (4, 'starts if queue "team" gains 8 GPUs'),
        (2, 'starts with 1 more node like node-0 if queue "team" gains 8 GPUs'),
    ],
)
def test_quota_is_offered_alone_or_with_the_nodes_that_it_would_need(cluster, nodes, remedy):
    cluster.add_nodes(nodes, gpu=8)
    cluster.add_queue("team", capability={keys.GPU: 16})
    found = ask(cluster, cluster.submit("train", pods=3, gpu=8, queue="team"))
    assert (found.reason, summaries(found)) == ("QuotaExceeded", ["starts now with 2 workers", remedy])


@pytest.mark.parametrize(
    ("hierarchy", "remedy"),
    [
        ("true", 'starts if queue "team" gains 16 GPUs and queue "lab" gains 8 GPUs'),
        ("false", 'starts if queue "team" gains 16 GPUs'),
    ],
)
def test_an_ancestors_capability_is_raised_only_where_it_binds(hierarchy, remedy):
    plugins = f"[{{name: gang}}, {{name: predicates}}, {{name: capacity, enableHierarchy: {hierarchy}}}]"
    cluster = Cluster(f"actions: enqueue, allocate\ntiers: [{{plugins: {plugins}}}]")
    cluster.add_nodes(4, gpu=8)
    cluster.add_queue("lab", capability={keys.GPU: 16})
    cluster.add_queue("team", parent="lab", capability={keys.GPU: 8})
    job = cluster.submit("train", pods=3, gpu=8, queue="team")
    found = ask(cluster, job)
    assert summaries(found) == ["starts now with 1 worker", remedy]
    apply(cluster, found.remedies[-1])
    cluster.advance("5s")
    assert job.running == 3


def test_a_pod_is_told_which_node_to_uncordon(cluster):
    cluster.add_nodes(2, gpu=8, unschedulable=True)
    found = ask(cluster, cluster.add_pod("lone", gpu=8))
    assert found.message.startswith("0/2 nodes are available: 2 node(s) were unschedulable.")
    assert summaries(found) == ["starts if node-0 is uncordoned", "needs 1 more node like node-0"]


def test_new_nodes_are_of_the_pool_that_the_job_asks_for(cluster):
    for pool in "abcde":
        cluster.add_nodes(1, prefix=pool, gpu=8, labels={"pool": pool})
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["e"]}]}]
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    }
    found = ask(cluster, cluster.submit("train", pods=3, gpu=8, affinity=affinity))
    assert summaries(found) == ["starts now with 1 worker", "needs 2 more nodes like e-0"]


def test_new_nodes_bring_their_daemons(cluster):
    cluster.add_nodes(1, cpu=8)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "logs", "uid": "1", "controller": True}
    daemon = cluster.add_pod("logs", cpu=1, node="node-0", schedulerName="default-scheduler")
    cluster.patch(daemon, {"metadata": {"ownerReferences": [owner]}})
    assert (
        summaries(ask(cluster, cluster.submit("train", pods=3, cpu=4)))[-1]
        == "needs 2 more nodes like node-0"
    )


def test_no_pod_ends_in_a_what_if_however_overdue(cluster):
    cluster.add_nodes(1, gpu=8)
    running = cluster.submit("running", gpu=8)
    cluster.advance("5s")
    waiting = cluster.submit("train", gpu=8)
    cluster.advance("5s")
    cluster.patch(running.pods[0], {"metadata": {"annotations": {keys.RUN_FOR: "0s"}}})
    assert summaries(diagnose(waiting.object, snapshot(cluster))) == ["needs 1 more node like node-0"]


def test_a_job_whose_pods_are_bound_waits_for_the_kubelet(cluster):
    cluster.add_nodes(1)
    found = ask(cluster, cluster.submit("train", starts_after="1h"))
    assert (found.waiting, found.remedies) == (False, ())
    assert "kubelet" in found.note


def test_a_search_that_runs_out_of_trials_says_so(cluster):
    cluster.add_nodes(3, gpu=8)
    found = ask(cluster, cluster.submit("train", pods=40, gpu=8), most_trials=2)
    assert found.trials == 3
    assert "stopped after 2 trials" in found.note


def test_another_schedulers_pod_is_not_guessed_at(cluster):
    with pytest.raises(CannotKnow, match="default-scheduler"):
        ask(cluster, cluster.add_pod("theirs", schedulerName="default-scheduler"))


sizes = st.tuples(st.integers(1, 5), st.sampled_from([4, 8]))


@settings(max_examples=40)
@given(
    cordoned=st.lists(st.booleans(), min_size=1, max_size=4),
    capability=st.sampled_from([None, 8, 16, 24]),
    queue=st.sampled_from(["open", "open", "closed", "missing"]),
    others=st.lists(st.tuples(sizes, st.sampled_from(["team", "default"])), max_size=3),
    size=sizes,
    as_job=st.booleans(),
)
def test_every_remedy_starts_the_job(cordoned, capability, queue, others, size, as_job):
    def build():
        cluster = Cluster()
        for number, off in enumerate(cordoned):
            cluster.add_node(f"node-{number}", gpu=8, unschedulable=off)
        if queue != "missing":
            cluster.add_queue("team", capability={keys.GPU: capability} if capability else {})
        for number, ((pods, gpu), its_queue) in enumerate(others):
            cluster.submit(f"other-{number}", pods=pods, gpu=gpu, queue=its_queue)
            cluster.advance("2s")
        if queue == "closed":
            command(cluster, "team", "CloseQueue")
        cluster.advance("2s")
        subject = (cluster.submit if as_job else cluster.add_gang)(
            "train", size[0], gpu=size[1], queue="team"
        )
        cluster.advance("5s")
        return cluster, subject

    cluster, subject = build()
    if subject.running:
        return
    found = diagnose(subject.object, snapshot(cluster))
    assert found.remedies, found
    for remedy in found.remedies:
        event("+".join(type(change).__name__ for change in remedy.changes))
        cluster, subject = build()
        apply(cluster, remedy)
        cluster.advance("5s")
        assert subject.running >= subject.spec["minAvailable" if as_job else "minMember"] > 0, remedy.summary
