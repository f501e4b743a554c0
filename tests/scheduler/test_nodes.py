"""Which nodes take a pod, and which of them is best."""

import pytest

from tests.support import manifests
from tests.support.cluster import Cluster


def placed(cluster, name="p", **options):
    pod = cluster.add_gang(name, **options).pods[0]
    cluster.advance(5)
    return pod


def container(name, cpu, **fields):
    return {"name": name, "image": "x", "resources": {"requests": {"cpu": str(cpu)}}, **fields}


@pytest.mark.parametrize(
    ("spec", "needs"),
    [
        ({"initContainers": [container("init", 4)]}, 4),
        ({"initContainers": [container("sidecar", 2, restartPolicy="Always"), container("init", 3)]}, 5),
        ({"overhead": {"cpu": "2"}}, 3),
        ({"resources": {"requests": {"cpu": "6"}}}, 6),
    ],
)
def test_a_pod_needs_what_the_kubernetes_formula_says(cluster, spec, needs):
    cluster.add_node("short", cpu=f"{needs * 1000 - 1}m")
    pod = placed(cluster, spec=spec)
    assert "1 Insufficient cpu" in pod.waiting_on
    cluster.add_node("enough", cpu=needs)
    cluster.advance()
    assert pod.node == "enough"


def test_an_extended_resource_is_found_and_a_request_of_zero_is_none(cluster):
    cluster.add_node("plain")
    assert placed(cluster, "zero", extra={"example.com/fpga": 0}).node == "plain"
    cluster.add_node("special", extra={"example.com/fpga": 1})
    assert placed(cluster, "one", extra={"example.com/fpga": 1}).node == "special"
    assert (
        "2 Insufficient example.com/fpga" in placed(cluster, "two", extra={"example.com/fpga": 1}).waiting_on
    )


@pytest.mark.parametrize("cpu", [1, None])
def test_a_node_takes_no_more_than_its_pod_count(cluster, cpu):
    cluster.add_nodes(1, pods=2)
    gang = cluster.add_gang("g", 3, min_member=1, cpu=cpu)
    cluster.advance(5)
    assert (gang.bound, gang.waiting_on) == (2, "0/1 nodes are available: 1 Too many pods.")


def test_another_schedulers_pods_count_until_they_finish(cluster):
    cluster.add_nodes(1, gpu=1)
    cluster.add_pod("theirs", gpu=1, node="node-0", schedulerName="default-scheduler", runs_for="30s")
    unbound = cluster.add_pod("not-ours", schedulerName="default-scheduler")
    pod = placed(cluster, gpu=1)
    assert pod.waiting_on == "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."
    cluster.advance(26)
    assert (pod.node, unbound.node, unbound.events) == ("node-0", None, [])


def test_pods_count_on_a_node_that_registers_after_them(cluster):
    cluster.add_pod("theirs", gpu=1, node="late", schedulerName="default-scheduler")
    pod = placed(cluster, gpu=1)
    assert pod.waiting_on.startswith("no nodes available to schedule pods")
    cluster.add_node("late", gpu=1)
    cluster.advance(5)
    assert pod.waiting_on == "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."


def test_a_cordoned_node_takes_pods_again_once_uncordoned(cluster):
    node = cluster.add_node("n", unschedulable=True)
    pod = placed(cluster)
    assert pod.waiting_on == "0/1 nodes are available: 1 node(s) were unschedulable."
    cluster.patch(node, {"spec": {"unschedulable": False}})
    cluster.advance()
    assert pod.node == "n"


@pytest.mark.parametrize(
    ("taint", "toleration", "fits"),
    [
        ("team=a:NoSchedule", None, False),
        ("team=a:NoExecute", None, False),
        ("team=a:PreferNoSchedule", None, True),
        ("team=a:NoSchedule", {"key": "team", "value": "a"}, True),
        ("team=a:NoSchedule", {"key": "team", "value": "b"}, False),
        ("team=a:NoSchedule", {"operator": "Exists"}, True),
        ("team=a:NoSchedule", {"key": "team", "operator": "Exists", "effect": "NoExecute"}, False),
    ],
)
def test_a_taint_repels_pods_that_do_not_tolerate_it(cluster, taint, toleration, fits):
    cluster.add_node("n", taints=[taint])
    pod = placed(cluster, tolerations=[toleration] if toleration else [])
    assert bool(pod.node) == fits
    assert fits or "1 node(s) had untolerated taint" in pod.waiting_on


def requiring(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    return {"affinity": {"nodeAffinity": required}}


def term(key, operator, *values, part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"nodeSelector": {"generation": "2"}}, "b"),
        (requiring(term("generation", "In", "1", "9")), "a"),
        (requiring(term("generation", "NotIn", "1")), "bc"),
        (requiring(term("generation", "Exists")), "ab"),
        (requiring(term("generation", "DoesNotExist")), "c"),
        (requiring(term("generation", "Gt", "1")), "b"),
        (
            requiring(term("generation", "Lt", "2"), term("metadata.name", "In", "c", part="matchFields")),
            "ac",
        ),
        (requiring(term("generation", "Exists")) | {"nodeSelector": {"generation": "1"}}, "a"),
        (requiring({}), ""),
    ],
)
def test_selectors_and_affinity_choose_the_nodes(cluster, spec, allowed):
    for name, labels in {"a": {"generation": "1"}, "b": {"generation": "2"}, "c": {}}.items():
        cluster.add_node(name, cpu=1, labels=labels)
    gang = cluster.add_gang("g", 3, min_member=1, spec=spec)
    cluster.advance(5)
    assert sorted(gang.nodes) == list(allowed)
    assert f"{3 - len(allowed)} node(s) didn't match Pod's node affinity/selector" in gang.waiting_on


@pytest.mark.parametrize(
    ("plugin", "nodes_used"),
    [
        ("{name: nodeorder}", 3),
        ("{name: nodeorder, arguments: {leastrequested.weight: 0, mostrequested.weight: 5}}", 1),
        ("{name: binpack}", 1),
        ("{name: nodeorder}, {name: binpack, arguments: {binpack.weight: 10}}", 1),
        ("{name: nodeorder}, {name: binpack, enableNodeOrder: false, arguments: {binpack.weight: 10}}", 3),
    ],
)
def test_scores_spread_or_pack(plugin, nodes_used):
    cluster = Cluster(f"actions: allocate\ntiers: [{{plugins: [{plugin}]}}]")
    cluster.add_nodes(3, cpu=8, memory="8Gi")
    gang = cluster.add_gang("g", 3, memory="1Gi")
    cluster.advance(1)
    assert (gang.bound, len(set(gang.nodes))) == (3, nodes_used)


@pytest.mark.parametrize(("weight", "expected"), [(0, "busy-cpus"), (10, "busy-gpus")])
def test_binpack_weighs_the_resources_that_it_is_given(weight, expected):
    arguments = f"{{binpack.resources: nvidia.com/gpu, binpack.resources.nvidia.com/gpu: {weight}}}"
    cluster = Cluster(f"actions: allocate\ntiers: [{{plugins: [{{name: binpack, arguments: {arguments}}}]}}]")
    for name, load in {"busy-cpus": {"cpu": 6}, "busy-gpus": {"gpu": 4}}.items():
        cluster.add_node(name, cpu=8, gpu=8)
        cluster.add_pod(name, node=name, schedulerName="other", **load)
    assert placed(cluster, gpu=1).node == expected


@pytest.mark.parametrize(
    ("options", "feature"),
    [
        ({"extra": {"huawei.com/Ascend310P-memory": 1024}}, "Ascend vNPUs"),
    ],
)
def test_a_pod_that_needs_a_missing_feature_waits_with_its_gang_and_says_so(cluster, options, feature):
    cluster.add_nodes(1, extra={"huawei.com/Ascend310P-memory": 4096})
    gang = cluster.add_gang("g", [options, {}])
    cluster.advance(5)
    assert (gang.bound, gang.waiting_reason) == (0, "Unsupported")
    assert all(f"uses {feature}, which Pumice does not support" in pod.waiting_on for pod in gang.pods)


def test_a_request_that_is_out_of_range_harms_no_other_pod(cluster):
    cluster.add_nodes(1)
    assert placed(cluster, "huge", memory="7Ei").waiting_reason == "Invalid"
    assert placed(cluster, "sane", memory="1Gi").node == "node-0"


@pytest.mark.parametrize(
    ("wanted", "allocated", "pending", "counted"),
    [
        (1, 4, None, 4),
        (1, 1, None, 4),  # The kubelet has accepted it, and the container has yet to shrink.
        (6, 4, None, 6),
        (6, 4, "Deferred", 6),
        (100, 4, "Infeasible", 4),
        (100, 5, "Infeasible", 5),
    ],
)
@pytest.mark.parametrize("sidecar", [False, True])
def test_a_pod_that_is_resized_in_place_counts_as_for_kube_scheduler(
    cluster, sidecar, wanted, allocated, pending, counted
):
    cluster.add_nodes(1, cpu=8)
    spec, status = (
        ("initContainers", "initContainerStatuses") if sidecar else ("containers", "containerStatuses")
    )
    fields = {"restartPolicy": "Always"} if sidecar else {}
    pod = manifests.pod("resized", node="node-0", schedulerName="other")
    pod["spec"] |= {"containers": [container("idle", 0)], spec: [container("main", 4, **fields)]}
    handle = cluster.apply(pod)
    cluster.advance(5)
    conditions = [{"type": "PodResizePending", "status": "True", "reason": pending}] if pending else []
    granted = [container("main", 4, allocatedResources={"cpu": str(allocated)})]
    resized = {spec: [container("main", wanted, **fields)]}
    cluster.patch(handle, {"spec": resized, "status": {status: granted, "conditions": conditions}})
    assert placed(cluster, "too-big", cpu=9 - counted).node is None
    assert placed(cluster, "fits", cpu=8 - counted).node == "node-0"
