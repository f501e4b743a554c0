"""Pods that are placed by where other pods are: host ports, affinity and topology spread."""

from collections import Counter

import pytest

from pumice.scheduler.state.tasks import Status
from tests.support import manifests
from tests.support.cluster import Cluster

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
X = {"app": "x"}


def term(key, labels=X, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **more}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def spread(action="DoNotSchedule", **more):
    return [term("zone", maxSkew=1, whenUnsatisfiable=action, **more)]


def zones(cluster, **cpus):
    """Nodes such as `a1`, in the zone of their first letter."""
    for name, cpu in cpus.items():
        cluster.add_node(name, cpu=cpu, labels={"zone": name[0]})


def resident(cluster, name, node, **options):
    return cluster.add_pod(name, node=node, schedulerName="other", cpu=None, **options)


def gang(cluster, pods=1, name="g", **options):
    made = cluster.add_gang(name, pods, **options)
    cluster.advance(5)
    return made


def listening(part="containers", restart=None, **port):
    container = {"name": "c", "image": "x", "ports": [{"containerPort": 80, "hostPort": 80, **port}]}
    return {part: [container | ({"restartPolicy": restart} if restart else {})]}


@pytest.mark.parametrize(
    ("theirs", "ours", "clash"),
    [
        (listening(), listening(), True),
        (listening(), listening(protocol="UDP"), False),
        (listening(), listening(hostIP="10.0.0.1"), True),
        (listening(hostIP="10.0.0.1"), listening(), True),
        (listening(hostIP="10.0.0.2"), listening(hostIP="10.0.0.1"), False),
        (listening("initContainers"), listening(), False),
        (listening("initContainers", "Always"), listening(), True),
    ],
)
def test_a_host_port_serves_one_pod_until_that_ends(cluster, theirs, ours, clash):
    cluster.add_nodes(1)
    resident(cluster, "theirs", "node-0", spec=theirs, runs_for="20s")
    made = gang(cluster, spec=ours)
    assert made.bound != clash
    assert not clash or "1 node(s) didn't have free ports for the requested pod ports" in made.waiting_on
    cluster.advance(20)
    assert made.bound == 1


@pytest.mark.parametrize("options", [{"affinity": apart(term(HOST))}, {"spec": listening()}])
def test_a_gangs_own_members_keep_each_other_off_a_node(cluster, options):
    cluster.add_nodes(2)
    made = gang(cluster, 3, labels=X, **options)
    assert (made.bound, "there is room for 2" in made.waiting_on) == (0, True)
    cluster.add_node("third")
    cluster.advance(1)
    assert len(set(made.nodes)) == 3


def test_pods_of_one_shape_are_judged_each_by_its_labels(cluster):
    cluster.add_nodes(1)
    resident(cluster, "loner", "node-0", affinity=apart(term(HOST)))
    made = gang(cluster, [{"labels": X}, {"labels": {"app": "y"}}], min_member=1)
    assert [pod.node for pod in made.pods] == [None, "node-0"]
    assert "1 node(s) didn't satisfy existing pods anti-affinity rules" in made.pods[0].waiting_on


def test_a_pod_with_affinity_starts_as_soon_as_its_partner_arrives(cluster):
    zones(cluster, a1=8, b1=8)
    made = gang(cluster, affinity=near(term("zone")))
    assert made.waiting_on == "0/2 nodes are available: 2 node(s) didn't match pod affinity rules."
    resident(cluster, "partner", "b1", labels=X)
    cluster.advance(1)
    assert list(made.nodes) == ["b1"]


def test_a_member_may_be_affine_to_a_smaller_one(cluster):
    zones(cluster, a1=8, b1=8)
    made = gang(cluster, [{"cpu": 4, "affinity": near(term(HOST))}, {"labels": X}])
    assert (made.bound, len(set(made.nodes))) == (2, 1)


def test_a_self_affine_gang_finds_the_zone_that_holds_it(cluster):
    zones(cluster, a1=64, b1=2, b2=2, c1=1, c2=1, c3=1)
    made = gang(cluster, 3, labels=X, affinity=near(term("zone")) | apart(term(HOST)))
    assert sorted(made.nodes) == ["c1", "c2", "c3"]


@pytest.mark.parametrize(("keys", "node"), [("matchLabelKeys", "b1"), ("mismatchLabelKeys", "a1")])
def test_label_keys_narrow_a_term_by_the_pods_own_values(cluster, keys, node):
    zones(cluster, a1=8, b1=8)
    resident(cluster, "old", "a1", labels=X | {"rev": "1"})
    resident(cluster, "new", "b1", labels=X | {"rev": "2"})
    made = gang(cluster, labels={"rev": "2"}, affinity=near(term("zone", **{keys: ["rev"]})))
    assert list(made.nodes) == [node]


def test_a_namespace_selector_follows_the_namespaces_labels(cluster):
    cluster.add_nodes(1)
    namespaces = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in ("default", "team")
    ]
    for namespace in namespaces:
        cluster.apply(namespace)
    resident(cluster, "partner", "node-0", labels=X, namespace="team")
    made = gang(cluster, affinity=near(term(HOST, namespaceSelector={"matchLabels": {"open": "yes"}})))
    assert made.bound == 0
    cluster.patch(namespaces[1], {"metadata": {"labels": {"open": "yes"}}})
    cluster.advance(1)
    assert made.bound == 1


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ({}, {"a1": 3, "b1": 2}),
        ({"minDomains": 4}, {"a1": 1, "b1": 1}),
        ({"nodeAffinityPolicy": "Ignore"}, {"a1": 1, "b1": 1}),
    ],
)
def test_spread_keeps_zones_level(cluster, constraint, expected):
    for name, cpu, pool in (("a1", 64, "p"), ("b1", 2, "p"), ("c1", 64, "other")):
        cluster.add_node(name, cpu=cpu, labels={"zone": name[0], "pool": pool})
    cluster.add_node("zoneless", labels={"pool": "p"})
    made = gang(
        cluster,
        6,
        min_member=1,
        labels=X,
        nodeSelector={"pool": "p"},
        topologySpreadConstraints=spread(**constraint),
    )
    assert Counter(made.nodes) == expected
    assert (
        "1 node(s) didn't match pod topology spread constraints (missing required label)" in made.waiting_on
    )


@pytest.mark.parametrize(("policy", "bound"), [("Ignore", 1), ("Honor", 3)])
def test_a_tainted_zone_counts_unless_taints_are_honoured(cluster, policy, bound):
    zones(cluster, a1=8)
    cluster.add_node("b1", labels={"zone": "b"}, taints=["no=no:NoSchedule"])
    constraints = spread(nodeTaintsPolicy=policy)
    assert gang(cluster, 3, min_member=1, labels=X, topologySpreadConstraints=constraints).bound == bound


@pytest.mark.parametrize(
    ("names", "causes"),
    [
        (["a1"], "1 Insufficient cpu, 1 node(s) didn't satisfy plugin(s) [NodeAffinity]"),
        (["a1", "b1"], "pod affinity terms conflict"),
    ],
)
def test_nodes_that_are_ruled_out_by_name_have_their_own_words(cluster, names, causes):
    zones(cluster, a1=1, b1=8)
    fields = [{"key": "metadata.name", "operator": "In", "values": [name]} for name in names]
    made = gang(
        cluster,
        cpu=2,
        affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": fields}]}}},
    )
    assert made.waiting_on == f"0/2 nodes are available: {causes}."


def task_of(cluster, name):
    return next(task for task in cluster.scheduler.state.tasks.values() if task.pod.name == name)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"spec": listening()}, {"spec": listening()}),
        ({"affinity": apart(term(HOST))}, {}),
        ({}, {"affinity": apart(term(HOST))}),
        ({}, {"topologySpreadConstraints": spread(minDomains=2)}),
    ],
)
def test_filters_forget_a_pod_that_is_planned_away_and_promise_the_room_of_one_that_leaves(
    cluster, theirs, ours
):
    zones(cluster, a1=8)
    victim = resident(cluster, "victim", "a1", labels=X, stops_after="20s", **theirs)
    made = gang(cluster, labels=X, **ours)
    placement, waiting = cluster.scheduler.placement, task_of(cluster, made.pods[0].name)
    with placement.plan.attempt():
        placement.plan.move(task_of(cluster, "victim"), Status.ABSENT)
        assert placement.placer.best_node(waiting) is not None
    assert placement.placer.best_node(waiting) is None
    cluster.delete(victim)
    cluster.advance(2)
    spreads = "topologySpreadConstraints" in ours
    assert (made.bound, waiting.status is Status.PIPELINED) == (spreads, not spreads)
    cluster.advance(40)
    assert made.bound == 1


@pytest.mark.parametrize(("edit", "stays"), [({"note": "hi"}, True), (X, False)])
def test_only_a_label_that_a_selector_reads_takes_a_pod_off_its_planned_node(cluster, edit, stays):
    cluster.add_nodes(1)
    resident(cluster, "loner", "node-0", affinity=apart(term(HOST)))
    pod = gang(cluster, min_member=2).pods[0]
    task = task_of(cluster, pod.name)
    cluster.scheduler.state.move(task, Status.PLACED, cluster.scheduler.state.nodes.row("node-0"))
    cluster.patch(pod, {"metadata": {"labels": edit}})
    cluster.advance(1)
    assert task.status is (Status.PLACED if stays else Status.PENDING)


def test_a_term_is_dropped_with_its_last_pod(cluster):
    cluster.add_nodes(2)
    gang(cluster, 2, labels=X, affinity=apart(term(HOST)), runs_for="20s")
    assert len(cluster.scheduler.state.neighbours.selections) == 1
    cluster.advance(30)
    assert not cluster.scheduler.state.neighbours.selections


def configured(plugin, arguments):
    return Cluster(
        f"actions: allocate,backfill\ntiers: [{{plugins: [{{name: {plugin}, arguments: {{{arguments}}}}}]}}]"
    )


@pytest.mark.parametrize("on", [True, False])
@pytest.mark.parametrize(
    ("switch", "options"),
    [
        ("NodePorts", {"spec": listening()}),
        ("PodAffinity", {"affinity": apart(term(HOST))}),
        ("PodTopologySpread", {"topologySpreadConstraints": spread(minDomains=2)}),
    ],
)
def test_each_filter_has_a_switch(switch, options, on):
    cluster = configured("predicates", f"predicate.{switch}Enable: {on}")
    zones(cluster, a1=8)
    assert gang(cluster, 2, min_member=1, labels=X, **options).bound == (1 if on else 2)


def preferring(side):
    return {"affinity": {side: {PREFERRED: [{"weight": 5, "podAffinityTerm": term("zone")}]}}}


IN_B = {"weight": 1, "preference": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]}}


@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize(
    ("score", "ours", "theirs"),
    [
        ("nodeaffinity", {"affinity": {"nodeAffinity": {PREFERRED: [IN_B]}}}, {"node": "a1"}),
        ("podaffinity", preferring("podAffinity"), {"node": "b1"}),
        ("podaffinity", preferring("podAntiAffinity"), {"node": "a1"}),
        ("podaffinity", {}, {"node": "b1", **preferring("podAffinity")}),
        ("podaffinity", {}, {"node": "a1", **preferring("podAntiAffinity")}),
        ("podaffinity", {}, {"node": "b1", "affinity": near(term("zone"))}),
        ("podtopologyspread", {"topologySpreadConstraints": spread("ScheduleAnyway")}, {"node": "a1"}),
    ],
)
def test_a_preference_draws_a_pod_from_the_roomier_node(score, ours, theirs, weight):
    cluster = configured("nodeorder", f"{score}.weight: {weight}")
    zones(cluster, a1=64, b1=8)
    resident(cluster, "theirs", labels=X, **theirs)
    assert list(gang(cluster, labels=X, **ours).nodes) == ["b1" if weight else "a1"]


@pytest.mark.parametrize(("tolerations", "node"), [([], "small"), ([{"operator": "Exists"}], "big")])
def test_a_pod_avoids_a_prefer_no_schedule_taint(cluster, tolerations, node):
    cluster.add_node("big", taints=["spare=yes:PreferNoSchedule"])
    cluster.add_node("small", cpu=8)
    assert list(gang(cluster, tolerations=tolerations).nodes) == [node]


def test_a_pod_prefers_the_node_that_has_its_image():
    cluster = configured("nodeorder", "")
    cluster.add_node("big")
    warm = manifests.node("warm", cpu=8)
    warm["status"]["images"] = [{"names": ["trainer:latest"], "sizeBytes": 2**30}]
    cluster.apply(warm)
    assert list(gang(cluster).nodes) == ["warm"]
