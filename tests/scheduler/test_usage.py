import json
import logging

import pytest

from pumice.api import keys
from pumice.api.effects import ReadAll
from pumice.api.errors import PumiceError
from pumice.api.times import format_time
from pumice.inputs.published import options_of
from pumice.scheduler.config import parse_config
from pumice.scheduler.reports.configuration import publishable
from pumice.simulator.links import Response
from tests.support.cluster import Cluster

PROMETHEUS = "{type: prometheus, address: 'http://reader:hunter2@prometheus.test:9090/'}"
BURSTING = {"name": "main", "image": "x", "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "5"}}}


def configuration(arguments="{}", metrics="null", switches=""):
    return f"""
actions: enqueue, allocate, backfill
tiers:
  - plugins:
      - name: gang
      - name: predicates
      - {{name: usage, arguments: {arguments}, {switches}}}
metrics: {metrics}
"""


def with_usage(nodes=2, **options):
    cluster = Cluster(configuration(**options))
    cluster.add_nodes(nodes, cpu=10, memory="100Gi")
    return cluster


def measure(cluster, *loads, age=0):
    """Each load is a node's CPU and memory in percent."""
    for index, (cpu, memory) in enumerate(loads):
        cluster.apply(
            {
                "apiVersion": "metrics.k8s.io/v1beta1",
                "kind": "NodeMetrics",
                "metadata": {"name": f"node-{index}"},
                "timestamp": format_time(cluster.now - age),
                "usage": {"cpu": f"{cpu * 100}m", "memory": f"{memory}Gi"},
            }
        )
    cluster.advance("30s")


def vector(**nodes):
    result = [
        {"metric": {"instance": name.replace("_", "-"), "figure": figure}, "value": [0, str(value)]}
        for name, values in nodes.items()
        for figure, value in zip(("cpu", "memory", "age"), values, strict=False)
    ]
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}}).encode()


def answer(cluster, body, **options):
    cluster.simulation.link.extender = lambda call: Response(body, **options)


def place(cluster, name, pods=1, **options):
    cluster.add_gang(name, pods, **options)
    cluster.advance()
    return where(cluster, name, pods)


def where(cluster, name, pods=1):
    return [cluster.get("Pod", f"{name}-{index}").node for index in range(pods)]


@pytest.fixture
def said(caplog):
    caplog.set_level(logging.INFO)
    return lambda text: sum(text in message for message in caplog.messages)


def test_a_gang_waits_for_busy_nodes_and_starts_with_the_reading_that_shows_one_cool():
    cluster = with_usage(arguments="{thresholds: {mem: 70}}")
    measure(cluster, (81, 10), (10, 71))
    assert place(cluster, "train", cpu=1) == [None]
    cluster.advance("2s")
    assert (
        "1 node(s) had a CPU load over the threshold, 1 node(s) had a memory load over the threshold"
        in cluster.get("Pod", "train-0").waiting_on
    )
    measure(cluster, (81, 10), (80, 70))
    assert where(cluster, "train") == ["node-1"]


def test_without_its_predicate_it_only_prefers():
    cluster = with_usage(switches="enablePredicate: false")
    measure(cluster, (99, 99), (90, 90))
    assert place(cluster, "train", cpu=1) == ["node-1"]


@pytest.mark.parametrize(
    ("weights", "node"), [("{cpu.weight: 3}", "node-1"), ("{memory.weight: 3}", "node-0")]
)
def test_the_weights_say_which_load_matters(weights, node):
    cluster = with_usage(arguments=weights)
    measure(cluster, (50, 10), (10, 50))
    assert place(cluster, "train", cpu=1) == [node]


@pytest.mark.parametrize(
    ("estimator", "options", "on_the_cooler"),
    [
        ("{}", {"cpu": 1}, 4),  # 7% each, and 25% to make up.
        ("{request_ratio: 1}", {"cpu": 1}, 3),
        ("{request_ratio: 0}", {"cpu": 1}, 5),
        ("{request_ratio: 0.5, risk_threshold: 0, risk_factor: 9}", {"cpu": 1}, 3),
        ("{request_ratio: 0, burst_ratio: 0.5}", {"containers": [BURSTING]}, 2),
        ("{be_cpu: 2000}", {"cpu": None}, 2),
        ("{be_cpu: '2', be_mem: 1Gi}", {"cpu": None}, 2),
    ],
)
def test_new_pods_count_before_a_reading_shows_them(estimator, options, on_the_cooler):
    cluster = with_usage(arguments=f"{{memory.weight: 0, estimator: {estimator}}}")
    measure(cluster, (35, 0), (10, 0))
    nodes = [*place(cluster, "train", 5, **options), "node-0"]
    assert nodes.index("node-0") == on_the_cooler


def test_an_estimate_ends_once_a_reading_covers_the_pod():
    cluster = with_usage()
    measure(cluster, (20, 0), (10, 0))
    assert place(cluster, "idler", cpu=5) == ["node-1"]
    cluster.advance("2m")
    assert place(cluster, "early", cpu="10m") == ["node-0"]
    measure(cluster, (20, 0), (10, 0))
    assert place(cluster, "late", cpu="10m") == ["node-1"]


def test_a_stale_reading_refuses_nothing_and_is_reported_once(said):
    cluster = with_usage(nodes=1)
    measure(cluster, (95, 95))
    assert place(cluster, "train", cpu=1) == [None]
    cluster.advance("4m29s")
    assert where(cluster, "train") == [None]
    before = said("No load from the last 5m in the resource metrics API for 1 of 1 nodes, such as node-0")
    cluster.advance("2s")
    assert where(cluster, "train") == ["node-0"]
    cluster.advance("10m")
    assert said("No load from the last 5m") == before + 1


def test_a_node_without_a_reading_takes_pods_but_does_not_pass_for_idle():
    cluster = with_usage(metrics=PROMETHEUS, nodes=4)
    answer(cluster, vector(node_0=("NaN", 0, 0), node_1=(0, 0), node_2=(0, 0, 301), node_3=(70, 70, 0)))
    cluster.advance()
    assert place(cluster, "train", 2, cpu=6) == ["node-3", "node-0"]


@pytest.mark.parametrize(
    ("body", "options", "why"),
    [
        (b"", {"delay": 3600}, "no answer within 20s"),
        (b"", {"status": 503}, "it answered with HTTP status 503"),
        (b"<html>", {}, "its reply is not the result of a query"),
        (vector(node_0=("high", 0, 0)), {}, "its reply is not the result of a query"),
    ],
)
def test_a_broken_prometheus_stalls_nothing_and_its_last_reading_expires(body, options, why, said):
    cluster = with_usage(metrics=PROMETHEUS)
    answer(cluster, vector(node_0=(95, 0, 0), node_1=(5, 0, 0)))
    cluster.advance()
    answer(cluster, body, **options)
    cluster.advance("35s")
    assert place(cluster, "first", cpu=10) == ["node-1"]
    assert place(cluster, "second", cpu=10) == [None]
    cluster.advance("4m26s")
    assert where(cluster, "second") == ["node-0"]
    assert said(f"from Prometheus at prometheus.test:9090: {why}") == 1
    answer(cluster, vector(node_0=(5, 0, 0), node_1=(5, 0, 0)))
    cluster.advance("1m")
    assert (said("known again"), said("hunter2")) == (1, 0)


def test_one_query_serves_all_nodes_and_names_none():
    cluster, calls = with_usage(metrics=PROMETHEUS, nodes=20), []
    cluster.simulation.link.extender = lambda call: calls.append(call) or Response(vector())
    cluster.advance("59s")
    assert len(calls) == 2
    assert b"node-" not in calls[0].body
    assert "hunter2" not in repr(calls) + repr(cluster.scheduler.config)


def test_nothing_is_read_unless_a_plugin_wants_it():
    cluster, reads = with_usage(), []
    measure(cluster, (95, 0), (95, 0))
    assert place(cluster, "train", cpu=1) == [None]
    cluster.configure(configuration(arguments="{thresholds: {cpu: 90}}"))
    cluster.advance()
    assert where(cluster, "train") == [None]
    cluster.configure("actions: allocate\nmetrics: {interval: 1s}")
    cluster.refuse(lambda request: reads.append(request) if isinstance(request, ReadAll) else None)
    cluster.advance("2m")
    assert (where(cluster, "train"), reads) == (["node-0"], [])


def test_the_published_configuration_has_the_thresholds_and_not_the_address():
    cluster = with_usage(arguments="{thresholds: {cpu: 70}, estimator: {be_cpu: 1m}}", metrics=PROMETHEUS)
    cluster.advance()
    text = cluster.get("Queue", "root").object.annotations[keys.CONFIGURATION]
    assert "hunter2" not in text
    assert options_of(text).config.tiers == cluster.scheduler.config.tiers


def test_arguments_that_hold_lists_are_published_too():
    strategy = "{name: lowNodeUtilization, params: {thresholds: {cpu: 20}}}"
    plugin = f"{{name: rescheduling, arguments: {{strategies: [{strategy}]}}}}"
    config = parse_config(f"actions: allocate\ntiers: [plugins: [{plugin}]]")
    assert publishable(config, ["volcano"]).withheld == {}


@pytest.mark.parametrize("switch", ["tls: {insecureSkipVerify: 'true'}", "tls.insecureSkipVerify: true"])
def test_both_spellings_turn_verification_off(switch):
    block = f"{{address: 'https://prometheus.test', elasticsearch: {{index: x}}, {switch}}}"
    assert not parse_config(configuration(metrics=block)).metrics.verify_tls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "{type: elasticsearch}"}, 'metrics: type "elasticsearch" is not supported'),
        ({"metrics": "{type: prometheus_adapt}"}, 'did you mean "prometheus_adaptor"'),
        ({"metrics": "{type: prometheus}"}, "address must be a URL"),
        ({"metrics": "{address: 'me:hunter2@prometheus.test'}"}, "address must be a URL"),
        ({"metrics": "{address: 'http://me:12/hunter2@prometheus.test'}"}, "percent-encoded"),
        ({"metrics": "{interval: 1ms}"}, "interval must be a duration of 1s or more"),
        ({"metrics": "{adress: x}"}, "unknown field `adress`"),
        ({"metrics": "prometheus"}, "metrics: Expected `object`"),
        ({"arguments": "{thresholds: {cpu: 101}}"}, "<= 100"),
        ({"arguments": "{thresholds: {memory: 80}}"}, "unknown field `memory`"),
        ({"arguments": "{estimator: {be_mem: lots}}"}, "lots"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(PumiceError) as error:
        parse_config(configuration(**options))
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


def test_oversubscription_does_not_make_a_busy_node_look_cool():
    cluster = with_usage()
    extra = {keys.OVERSUBSCRIPTION_CPU: "10000", keys.OVERSUBSCRIPTION_MEMORY: str(100 * 2**30)}
    for name in ("node-0", "node-1"):
        cluster.patch(cluster.get("Node", name), {"metadata": {"annotations": extra}})
    measure(cluster, (90, 10), (10, 90))
    assert place(cluster, "train", cpu=1) == [None]


def test_oversubscription_does_not_dilute_what_new_pods_add():
    def nodes(annotations):
        cluster = with_usage(arguments="{memory.weight: 0}")
        cluster.patch(cluster.get("Node", "node-1"), {"metadata": {"annotations": annotations}})
        measure(cluster, (35, 0), (10, 0))
        return place(cluster, "train", 8, cpu=1)

    assert "node-0" in (plain := nodes({}))
    assert nodes({keys.OVERSUBSCRIPTION_CPU: "30000"}) == plain
