import logging
import time

import pytest

from pumice.api import keys
from pumice.api.effects import ReadAll
from pumice.api.metrics import NodeMetrics
from pumice.api.times import format_time
from pumice.controllers.descheduler.readings import Readings
from tests.controllers.descheduling.plugin_scene import configuration, picked, reasons, with_plugin
from tests.controllers.descheduling.scene import replica_set
from tests.support import manifests
from tests.support.plane import eventually

BAND = "lowThresholds: {cpu: 30}\nhighThresholds: {cpu: 60}\n"
AT_ONCE = "anomalyCondition: {consecutiveAbnormalities: 1}\n"
USAGE = {"web-0": 1, "web-1": 4, "web-2": 2}
NO_LOAD = "no node has a measured load from the last 3m"


def node_metric(node, when, system, pods=None, namespace="default"):
    def usage(cpu):
        return {"resources": {"cpu": str(cpu), "memory": "1Gi"}}

    of_pods = [
        {"namespace": namespace, "name": name, "podUsage": usage(cpu)} for name, cpu in (pods or {}).items()
    ]
    status = {
        "updateTime": format_time(when),
        "nodeMetric": {"systemUsage": usage(system)},
        "podsMetric": of_pods,
    }
    return {
        "apiVersion": "slo.koordinator.sh/v1alpha1",
        "kind": "NodeMetric",
        "metadata": {"name": node},
        "status": status,
    }


def by_koordlet(cluster, hot=1, cold=1, age=0):
    cluster.apply(node_metric("node-0", cluster.now - age, hot, USAGE))
    cluster.apply(node_metric("node-1", cluster.now - age, cold))


def by_metrics_api(cluster, hot=1, cold=1, age=0):
    common = {"apiVersion": "metrics.k8s.io/v1beta1", "timestamp": format_time(cluster.now - age)}
    for name, cpu in {"node-0": hot + sum(USAGE.values()), "node-1": cold}.items():
        cluster.apply(
            {
                **common,
                "kind": "NodeMetrics",
                "metadata": {"name": name},
                "usage": {"cpu": f"{cpu}000000000n"},
            }
        )
    for name, cpu in USAGE.items():
        halves = [{"usage": {"cpu": f"{cpu * 500}m"}}] * 2
        metadata = {"name": name, "namespace": "default"}
        cluster.apply({**common, "kind": "PodMetrics", "metadata": metadata, "containers": halves})


def loaded(arguments, **options):
    cluster = with_plugin("LowNodeLoad", arguments)
    cluster.add_nodes(2, cpu=10)
    replica_set(cluster, "web", [0, 0, 0], **options)
    return cluster


@pytest.fixture
def said(caplog):
    caplog.set_level(logging.INFO)
    return lambda text: sum(text in message for message in caplog.messages)


@pytest.mark.parametrize("report", [by_koordlet, by_metrics_api])
@pytest.mark.parametrize(("cold", "expected"), [(1, ["web-1"]), (3, ["web-2"]), (4, [])])
def test_the_heaviest_pod_that_the_cold_nodes_can_bear_leaves_a_hot_node(report, cold, expected):
    cluster = loaded(BAND + AT_ONCE)
    report(cluster, cold=cold)
    assert picked(cluster) == expected
    assert reasons(cluster) == ["cpu usage on node node-0 is 80%, above the threshold of 60%"] * len(expected)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (BAND + "numberOfNodes: 1", []),
        (BAND + "dryRun: true", []),
        (BAND + "paused: true", []),
        ("lowThresholds: {cpu: 30}\nhighThresholds: {cpu: 80}", []),
        ("lowThresholds: {cpu: 30}\nhighThresholds: {cpu: 80, memory: 0}", []),
        ("lowThresholds: {cpu: 20}\nhighThresholds: {cpu: 20}\nuseDeviationThresholds: true", ["web-1"]),
        ("nodePools: [{lowThresholds: {cpu: 30}, highThresholds: {cpu: 60}}]", ["web-1"]),
        (
            BAND + "nodePools: [{nodeSelector: {matchLabels: {kubernetes.io/hostname: node-1}}, "
            "lowThresholds: {cpu: 30}, highThresholds: {cpu: 60}}]",
            [],
        ),
    ],
)
def test_thresholds_and_pools_say_what_is_hot(arguments, expected):
    cluster = loaded(AT_ONCE + arguments)
    by_koordlet(cluster)
    assert picked(cluster) == expected


def test_oversubscription_does_not_make_a_hot_node_look_cool():
    cluster = loaded(BAND + AT_ONCE)
    extra = {keys.OVERSUBSCRIPTION_CPU: "10000"}
    cluster.patch(cluster.get("Node", "node-0"), {"metadata": {"annotations": extra}})
    by_koordlet(cluster)
    assert picked(cluster) == ["web-1"]


@pytest.mark.parametrize(("named", "expected"), [("koord-prod", ["web-1"]), ("koord-batch", [])])
def test_prod_thresholds_count_only_prod_pods(named, expected):
    arguments = AT_ONCE + "prodLowThresholds: {cpu: 30}\nprodHighThresholds: {cpu: 60}"
    cluster = loaded(arguments, labels={"koordinator.sh/priority-class": named})
    by_koordlet(cluster)
    assert picked(cluster) == expected


def test_a_node_must_be_hot_in_six_rounds_running():
    cluster = loaded("lowThresholds: {cpu: 30}\nhighThresholds: {cpu: 75}")
    by_koordlet(cluster)
    assert picked(cluster, rounds=5) == []
    by_koordlet(cluster, hot=0)
    cluster.advance(10)
    by_koordlet(cluster)
    cluster.advance(50)
    assert reasons(cluster) == []
    cluster.advance(10)
    assert len(reasons(cluster)) == 1


@pytest.mark.parametrize("report", [by_koordlet, by_metrics_api, None])
def test_with_stale_load_or_none_it_says_so_once_and_does_nothing(report, said):
    cluster = loaded(BAND + AT_ONCE)
    if report:
        report(cluster, age=181)
    assert picked(cluster) == []
    assert said(NO_LOAD) == 1


def test_it_acts_once_a_failing_metrics_api_is_back(said):
    cluster = loaded(BAND + AT_ONCE)
    by_metrics_api(cluster)
    cluster.refuse(lambda request: 503 if isinstance(request, ReadAll) else None)
    assert picked(cluster) == []
    assert said("nodes.metrics.k8s.io answered with HTTP status 503") == 1
    cluster.refuse(None)
    assert picked(cluster) == ["web-1"]


def test_an_unreadable_load_is_named(said):
    cluster = loaded(BAND + AT_ONCE)
    by_koordlet(cluster, cold="plenty")
    assert picked(cluster) == []
    assert said("load of node node-1 is unreadable: cpu: 'plenty'") == 1


def test_a_read_that_hangs_holds_a_round_for_a_while_and_is_not_repeated():
    readings = Readings("descheduler")
    readings.ask([NodeMetrics], 0)
    assert len(readings.chains()) == 1
    assert (readings.awaited_until(1), readings.awaited_until(15)) == (15, None)
    assert readings.take() == {}
    readings.ask([NodeMetrics], 60)
    assert readings.chains() == []


def test_node_metrics_on_a_real_api_server(plane, tmp_path):
    plane.use_crds("pumice")
    path = tmp_path / "descheduler.yaml"
    path.write_text(configuration("LowNodeLoad", BAND + AT_ONCE).replace("10s", "1s"))
    plane.add_nodes(2, cpu=10)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
    for name in USAGE:
        pod = manifests.pod(name, namespace=plane.namespace, node="node-0")
        pod["metadata"]["ownerReferences"] = [owner]
        plane.create(pod)

    running = plane.run_pumice(f"--descheduler-conf={path}")
    eventually(lambda: NO_LOAD in running.log)
    assert plane.list("podmigrationjobs") == []
    assert running.stop() == 0

    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "nodemetrics.slo.koordinator.sh"},
        "spec": {
            "group": "slo.koordinator.sh",
            "scope": "Cluster",
            "names": {"kind": "NodeMetric", "plural": "nodemetrics"},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        },
    }
    plane.create(crd)
    try:
        plane.kubectl("wait", "--for=condition=Established", "crd/nodemetrics.slo.koordinator.sh")
        running = plane.run_pumice(f"--descheduler-conf={path}")
        eventually(lambda: NO_LOAD in running.log)
        where = "/apis/slo.koordinator.sh/v1alpha1/nodemetrics"
        plane.request("POST", where, node_metric("node-0", time.time(), 1, USAGE, plane.namespace))
        plane.request("POST", where, node_metric("node-1", time.time(), 1))
        [job] = eventually(lambda: plane.list("podmigrationjobs"))
        assert job["spec"]["podRef"]["name"] == "web-1"
    finally:
        plane.kubectl("delete", "crd/nodemetrics.slo.koordinator.sh")
