"""Gangs as scheduler-plugins and Koordinator spell them."""

import json
import random

import pytest
import yaml
from typer.testing import CliRunner

from pumice.api import keys
from pumice.cli import app
from pumice.simulator.faults import Faults
from tests.diagnosis.test_why import ask, summaries
from tests.support import manifests
from tests.support.cluster import Cluster
from tests.support.moves import migration
from tests.support.plane import eventually

X, SIGS = "scheduling.x-k8s.io", "scheduling.sigs.k8s.io"
LABELLED = {"labels": {keys.X_POD_GROUP: "train"}}


def foreign(size, name="train", group=X, annotations=None, namespace="default", **spec):
    return {
        "apiVersion": f"{group}/v1alpha1",
        "kind": "PodGroup",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}},
        "spec": {"minMember": size, **spec},
    }


def annotated(size, name="train", **more):
    notes = {"name": name, "min-available": str(size)} | {k.replace("_", "-"): v for k, v in more.items()}
    return {"annotations": {f"gang.scheduling.koordinator.sh/{key}": text for key, text in notes.items()}}


def together(size, name, **more):
    return annotated(size, name, groups='["default/worker", "default/ps"]', **more)


def add(cluster, prefix, count, owner=None, **options):
    pods = [manifests.pod(f"{prefix}-{index}", gpu=8, **options) for index in range(count)]
    for pod in pods if owner else ():
        pod["metadata"]["ownerReferences"] = [owner.object.as_owner()]
    pods = list(map(cluster.apply, pods))
    cluster.advance("5s")
    return pods


def bound(pods):
    return sum(bool(pod.node) for pod in pods)


def problems(pods):
    return {pod.annotations.get(keys.PROBLEM) for pod in pods}


@pytest.mark.parametrize(
    ("group", "spelling"),
    [
        (foreign(3), LABELLED),
        (foreign(3, group=SIGS), {"labels": {keys.SIGS_POD_GROUP: "train"}}),
        (None, {"labels": {keys.OLD_GANG_NAME: "train", keys.OLD_GANG_MIN_AVAILABLE: "3"}}),
        (None, annotated(3, total_number="4", waiting_time="30s", mode="NonStrict")),
        (None, annotated(" 3 ", "My Run_1", match_policy="waiting-and-running")),
    ],
)
def test_each_spelling_starts_whole_and_its_group_goes_with_its_pods(cluster, group, spelling):
    cluster.add_nodes(2, gpu=8)
    if group:
        cluster.apply(group)
    pods = add(cluster, "a", 3, runs_for="1m", **spelling)
    assert bound(pods) == 0 and "nvidia.com/gpu" in pods[0].waiting_on
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5s")
    assert (bound(pods), len(cluster.list("PodGroup"))) == (3, 1)
    assert "Invalid" not in pods[0].reasons
    cluster.advance("2m")
    assert cluster.list("PodGroup") == []


def test_volcanos_annotation_wins_and_other_schedulers_pods_are_left_alone(cluster):
    cluster.add_nodes(2, gpu=8)
    own = cluster.add_gang("own", 1, **annotated(5))
    [other] = add(cluster, "other", 1, schedulerName="koord-scheduler", **annotated(1))
    assert (own.running, keys.GROUP_NAME in other.annotations) == (1, False)
    assert [group.name for group in cluster.list("PodGroup")] == ["own"]


def test_pods_follow_their_podgroup_as_it_comes_changes_and_goes(cluster):
    cluster.add_nodes(2, gpu=8)
    pods = add(cluster, "a", 3, **LABELLED)
    missing = {f'The pod\'s gang cannot start: PodGroup "train" of {X}/v1alpha1 does not exist.'}
    assert (bound(pods), problems(pods)) == (0, missing) and keys.PROBLEM in pods[0].waiting_on
    assert {ask(cluster, pods[0]).message} == missing

    group = cluster.apply(foreign(3))
    assert [text for text in summaries(ask(cluster, pods[0])) if "node" not in text] == []
    assert (bound(pods), problems(pods)) == (0, {None})
    cluster.delete(group)
    cluster.advance("5s")
    assert (problems(pods), cluster.list("PodGroup")) == (missing, [])

    group = cluster.apply(foreign(3))
    cluster.advance("5s")
    cluster.patch(group, {"spec": {"minMember": 2}})
    cluster.advance("5s")
    assert bound(pods) == 2
    cluster.delete(group)
    cluster.add_nodes(1, gpu=8)
    cluster.advance("5m")
    assert pods[0].group.running == 3


@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        (annotated("two"), "min-available is 'two', and must be a whole number"),
        (annotated(-1), "must be a whole number"),
        ({"annotations": {keys.GANG_NAME: "train"}}, "has no minimum"),
        (annotated(1, groups="default/ps"), "must be a JSON list"),
        (annotated(1, groups='["ps"]'), "not NAMESPACE/NAME"),
        (annotated(1, groups='["other/ps"]'), "different namespaces"),
        (annotated(1, groups='["default/ps"]'), "gang 'ps', which has no pods yet"),
        (annotated(1, groups='["default/alone"]'), "must list the same gangs"),
        (annotated(1, groups=json.dumps(["default/ps"] * 65)), "more than 64"),
    ],
)
def test_a_gang_that_cannot_be_read_waits_and_its_pods_say_why(cluster, spelling, words):
    cluster.add_nodes(3, gpu=8)
    alone = add(cluster, "alone", 1, **annotated(1, "alone"))
    pods = add(cluster, "a", 2, **spelling)
    [problem] = problems(pods)
    assert words in problem and pods[0].reasons.count("Invalid") == 1
    assert (bound(pods), bound(alone)) == (0, 1)
    for pod in pods:
        cluster.patch(pod, {"metadata": annotated(2, groups="")})
    cluster.advance("5s")
    assert (bound(pods), problems(pods)) == (2, {None})


@pytest.mark.parametrize(
    "setting",
    [{"match_policy": "only-waiting"}, {"mode": "lax"}, {"waiting_time": "5"}, {"total_number": "x"}],
)
def test_a_setting_that_is_not_honoured_gets_a_warning(cluster, setting):
    cluster.add_nodes(1, gpu=8)
    [pod] = add(cluster, "a", 1, **annotated(1, **setting))
    [warning] = [event.message for event in pod.events if event.reason == "Invalid"]
    assert pod.node and repr(*setting.values()) in warning


def test_gangs_that_bind_together_each_need_their_own_minimum(cluster):
    cluster.add_nodes(5, gpu=8)
    workers = add(cluster, "worker", 4, **together(2, "worker"))
    servers = add(cluster, "ps", 1, **together(2, "ps"))
    assert bound(workers + servers) == 0 and '1 usable pod of task "ps"' in workers[0].waiting_on
    servers += add(cluster, "late", 1, **together(2, "ps"))
    assert (bound(workers), bound(servers)) == (3, 2)

    for pod in (*servers, *workers[1:]):
        cluster.delete(pod, grace=0)
    assert bound(add(cluster, "again", 1, **together(2, "worker"))) == 1


@pytest.mark.parametrize("watched", [True, False])
def test_pods_that_succeeded_do_not_count_for_the_next_gang_of_that_name(cluster, watched):
    cluster.add_nodes(3, gpu=8)
    add(cluster, "old", 2, runs_for="1m", **annotated(2))
    if not watched:
        cluster.stop()
    cluster.advance("2m")
    pods = add(cluster, "new", 2, **annotated(3))
    if not watched:
        cluster.start()
    cluster.advance("5s")
    assert (bound(pods), pods[0].group.spec["minMember"]) == (0, 3)
    assert bound(add(cluster, "last", 1, **annotated(3)) + pods) == 3


@pytest.mark.parametrize("name", ["ps", "tuner"])
def test_a_gang_does_not_share_a_podgroup_with_the_partner_of_an_earlier_one(cluster, name):
    cluster.add_nodes(3, gpu=8)
    add(cluster, "ps", 1, runs_for="1m", **together(1, "ps"))
    add(cluster, "worker", 2, runs_for="5m", **together(2, "worker"))
    cluster.advance("2m")
    groups = json.dumps(["default/ps", f"default/{name}"])
    pods = add(cluster, "new", 2, **annotated(2, name, groups=groups))
    written = len(cluster.writes)
    cluster.advance("1m")
    assert (bound(pods), cluster.writes[written:]) == (0, [])
    assert "in use until gang 'worker' ends" in pods[0].annotations[keys.PROBLEM]
    pods += add(cluster, "partner", 1, **annotated(1, "ps", groups=groups))
    cluster.advance("5m")
    assert (bound(pods), problems(pods)) == (3, {None})


def test_a_retry_counts_on_the_pods_of_its_owner_that_succeeded(cluster):
    cluster.add_nodes(2, gpu=8)
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j", "namespace": "default"}}
    owner = cluster.apply(job)
    add(cluster, "good", 1, owner, runs_for="1m", **annotated(2))
    add(cluster, "bad", 1, owner, runs_for="1m", exit_code=1, **annotated(2))
    cluster.advance("2m")
    assert bound(add(cluster, "retry", 1, owner, **annotated(2))) == 1


def test_the_queue_and_min_resources_are_followed(cluster):
    cluster.add_nodes(2, gpu=8)
    cluster.add_queue("team", capability={keys.GPU: "16"})
    notes = {keys.QUEUE_ANNOTATION: "team"}
    group = cluster.apply(foreign(2, annotations=notes, minResources={keys.GPU: "24"}))
    pods = add(cluster, "a", 2, **LABELLED)
    assert (pods[0].group.phase, pods[0].group.spec["queue"]) == ("Pending", "team")
    [stray] = add(cluster, "stray", 1, queue="other", **LABELLED)
    assert "different queues" in stray.annotations[keys.PROBLEM]
    cluster.delete(stray)
    cluster.advance("5s")
    cluster.patch(group, {"spec": {"minResources": None}})
    cluster.advance("5s")
    assert (bound(pods), cluster.get("Queue", "team").status["allocated"][keys.GPU]) == (2, "16")


def test_a_gang_that_runs_below_its_minimum_is_taken_over_unharmed(cluster):
    cluster.add_nodes(3, gpu=8)
    cluster.stop()
    pods = [cluster.add_pod(f"a-{n}", gpu=8, node=f"node-{n}", **annotated(3)) for n in range(2)]
    cluster.advance("5s")
    cluster.start()
    cluster.advance("5m")
    assert pods[0].group.running == 2
    assert bound(add(cluster, "new", 1, **annotated(3))) == 1


def test_a_gang_migrates_whole_into_its_reservations(cluster):
    cluster.add_nodes(4, gpu=8)
    cluster.apply(foreign(2))
    options = LABELLED | {"annotations": {keys.MIGRATE: "gang", keys.EVICT: "true"}}
    old = add(cluster, "a", 2, **options)
    sources = {pod.node for pod in old}
    job = cluster.apply(migration("a-0"))
    cluster.advance("40s")
    assert not any(pod.exists for pod in old)
    new = add(cluster, "a", 2, **options)
    assert (job.phase, bound(new)) == ("Succeeded", 2) and sources.isdisjoint(pod.node for pod in new)


def test_migration_does_not_break_the_gang(cluster):
    cluster.add_nodes(4, gpu=8)
    pods = add(cluster, "a", 2, **annotated(2))
    cluster.patch(pods[0], {"metadata": {"annotations": {keys.EVICT: "true"}}})
    job = cluster.apply(migration("a-0"))
    cluster.advance("20s")
    assert (job.phase, bound(pods)) == ("Failed", 2) and "below its minimum" in job.status["message"]


@pytest.mark.parametrize("seed", range(12))
def test_no_order_of_arrival_and_no_fault_binds_a_part(seed):
    cluster = Cluster(faults=Faults.everything(seed))
    cluster.add_nodes(4, gpu=8)
    groups = together(0, "worker")["annotations"]
    arrivals = [foreign(3, "worker", annotations={keys.GANG_GROUPS: groups[keys.GANG_GROUPS]})]
    arrivals += [manifests.pod(f"w-{n}", gpu=8, labels={keys.X_POD_GROUP: "worker"}) for n in range(3)]
    arrivals += [manifests.pod(f"ps-{n}", gpu=8, **together(2, "ps")) for n in range(2)]
    rng = random.Random(seed)
    rng.shuffle(arrivals)
    for manifest in arrivals:
        cluster.apply(manifest)
        cluster.advance(rng.choice([0, 0.1, 20]))
    cluster.advance("1m")
    assert bound(cluster.list("Pod")) == 0
    cluster.inject()
    cluster.add_nodes(1, gpu=8)
    cluster.advance("3m")
    assert (bound(cluster.list("Pod")), len(cluster.list("PodGroup"))) == (5, 1)


def test_a_linked_gang_follows_edits_to_its_foreign_podgroup_and_its_pods(cluster):
    cluster.add_nodes(1, gpu=8)
    groups = {keys.GANG_GROUPS: together(0, "worker")["annotations"][keys.GANG_GROUPS]}
    cluster.apply(manifests.pod("w-0", gpu=8, labels={keys.X_POD_GROUP: "worker"}))
    cluster.apply(manifests.pod("ps-0", gpu=8, **together(1, "ps")))

    def minimums_after(manifest):
        cluster.apply(manifest)
        cluster.advance("5s")
        [group] = cluster.list("PodGroup")
        return group.spec["minTaskMember"]

    assert minimums_after(foreign(2, "worker", annotations=groups)) == {"ps": 1, "worker": 2}
    assert minimums_after(foreign(3, "worker", annotations=groups)) == {"ps": 1, "worker": 3}
    assert minimums_after(manifests.pod("ps-1", gpu=8, **together(2, "ps"))) == {"ps": 2, "worker": 3}


def test_simulate_counts_a_gang_as_one_job():
    documents = [manifests.node(f"n-{n}", gpu=8) for n in range(2)] + [foreign(2)]
    spellings = [LABELLED, LABELLED, together(1, "worker"), together(1, "ps")]
    documents += [manifests.pod(f"p-{n}", gpu=8, runs_for="1h", **each) for n, each in enumerate(spellings)]
    result = CliRunner().invoke(app, ["simulate", "-", "-o", "json"], input=yaml.safe_dump_all(documents))
    jobs = json.loads(result.stdout)["jobs"]
    assert sorted((job["name"], job["pods"]) for job in jobs) == [
        ("pumice-gang-ps", 2),
        ("pumice-gang-train", 2),
    ]


def test_a_saved_cluster_is_replayed_with_its_gangs(cluster):
    cluster.add_nodes(3, gpu=8)
    cluster.apply(foreign(2))
    add(cluster, "a", 2, runs_for="1h", **LABELLED)
    add(cluster, "b", 2, runs_for="1h", **annotated(2, "next"))
    kinds = ("Node", "Queue", "PodGroup", f"podgroups.{X}", "Pod")
    saved = json.dumps([each.manifest for kind in kinds for each in cluster.list(kind)])
    outcome = json.loads(CliRunner().invoke(app, ["simulate", "-", "-o", "json"], input=saved).stdout)
    assert [(job["name"], job["pods"]) for job in outcome["jobs"]] == [
        ("pumice-gang-train", 2),
        ("pumice-gang-next", 2),
    ]
    assert outcome["summary"]["waits"]["worst"] > 3500


def test_on_a_real_api_server(plane, tmp_path):
    plane.use_crds("pumice")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    approval = {"api-approved.kubernetes.io": "unapproved, a test"}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"podgroups.{X}", "annotations": approval},
        "spec": {
            "group": X,
            "scope": "Namespaced",
            "names": {"kind": "PodGroup", "plural": "podgroups"},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        },
    }
    ours, home = "podgroups.scheduling.volcano.sh", plane.namespace
    plane.create(crd)
    try:
        plane.kubectl("wait", "--for=condition=Established", f"crd/podgroups.{X}")
        plane.add_nodes(2, gpu=8)
        plane.run_pumice()
        for index in range(3):
            plane.create(manifests.pod(f"a-{index}", namespace=home, gpu=8, **LABELLED))
        plane.create(manifests.pod("old", namespace=home, labels={keys.SIGS_POD_GROUP: "old"}))

        def problem(name):
            return plane.get("pod", name)["metadata"].get("annotations", {}).get(keys.PROBLEM, "")

        def nodes():
            return [node for pod in plane.list("pods") if (node := pod["spec"].get("nodeName"))]

        eventually(lambda: "does not exist" in problem("a-2") and "did not serve" in problem("old"))
        plane.create(foreign(3, namespace=home))
        eventually(lambda: not any(problem(f"a-{index}") for index in range(3)))
        why = plane.pumice("why", "train", "-n", home).stdout
        assert "pumice-gang-train" in why and keys.GPU in why and nodes() == []
        saved = plane.pumice("snapshot", check=True).stdout
        assert [item["spec"] for item in json.loads(saved)["items"] if X in item["apiVersion"]] == [
            {"minMember": 3}
        ]

        plane.patch(f"podgroups.{X}", "train", {"spec": {"minMember": 2}})
        eventually(lambda: len(nodes()) == 2)
        for index in range(3):
            plane.delete("pod", f"a-{index}", grace=0)
        eventually(lambda: not plane.list(ours))
    finally:
        plane.kubectl("delete", f"crd/podgroups.{X}")
