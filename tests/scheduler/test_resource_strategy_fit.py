import json

import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.scheduler.config import parse_config
from tests.support.cluster import Cluster

MOST, LEAST = {"type": "MostAllocated"}, {"type": "LeastAllocated"}
KEEP = {"enable": True, "resources": keys.GPU, "resourceProportion": {f"{keys.GPU}.cpu": 4}}


def config(**arguments):
    plugin = f"{{name: resource-strategy-fit, arguments: {json.dumps(arguments)}}}"
    return f"actions: enqueue, allocate\ntiers: [{{plugins: [{{name: gang}}, {plugin}]}}]"


def place(cluster, name, **options):
    pod = cluster.add_pod(name, **options)
    cluster.advance("2s")
    return pod


def lopsided(text):
    cluster = Cluster(text)
    for name, cpu, gpu in (("much-cpu", 32, 1), ("much-gpu", 1, 4)):
        cluster.add_node(name, gpu=8)
        cluster.add_pod(name, node=name, cpu=cpu, gpu=gpu)
    return cluster


@pytest.mark.parametrize(
    ("resources", "node"),
    [
        ({}, "much-gpu"),
        ({"cpu": MOST}, "much-cpu"),
        ({"nvidia.com/*": MOST}, "much-gpu"),
        ({"nvidia.*": LEAST, "nvidia.com/*": MOST}, "much-gpu"),
        ({"nvidia.com/gpu*": LEAST, keys.GPU: MOST}, "much-gpu"),
        ({"cpu": MOST, keys.GPU: MOST}, "much-cpu"),
        ({"cpu": MOST, keys.GPU: MOST | {"weight": 2}}, "much-gpu"),
    ],
)
def test_each_resource_is_packed_or_spread_by_its_closest_entry(resources, node):
    assert place(lopsided(config(resources=resources)), "p", gpu=1).node == node


@pytest.mark.parametrize(
    ("type", "weights", "node"),
    [
        ("MostAllocated", '{"cpu": 1}', "much-cpu"),
        ("MostAllocated", '{"cpu": 1, "nvidia.com/gpu": 5}', "much-gpu"),
        ("LeastAllocated", '{"nvidia.com/gpu": 1}', "much-cpu"),
        ("MostAllocated", "cpu: 1", "much-gpu"),
        ("MostAllocated", '{"cpu": -1}', "much-gpu"),
        ("Fullest", '{"nvidia.com/gpu": 1}', "much-gpu"),
    ],
)
def test_a_pod_s_readable_annotations_overrule_the_configuration_for_it_alone(type, weights, node):
    cluster = lopsided(config())
    assert place(cluster, "before", gpu=1).node == "much-gpu"
    notes = {keys.STRATEGY_TYPE: type, keys.STRATEGY_WEIGHT: weights}
    assert place(cluster, "own", gpu=1, annotations=notes).node == node
    assert place(cluster, "after", gpu=1).node == "much-gpu"


def test_sra_fills_nodes_with_the_least_scarce_resources_first():
    sra = {"enable": True, "resources": "x.io/t4, x.io/a10", "weight": 2, "resourceWeight": {"x.io/a10": 3}}
    cluster = Cluster(config(resourceStrategyFitWeight=0, sra=sra))
    kinds = {"both": ["t4", "a10"], "a10": ["a10"], "t4": ["t4"], "plain": []}
    for name, devices in kinds.items():
        cluster.add_node(name, cpu=1, extra={f"x.io/{device}": 1 for device in devices})
    assert [place(cluster, f"p{n}").node for n in range(4)] == ["plain", "t4", "a10", "both"]


def test_cpu_is_kept_for_idle_gpus_until_a_pod_takes_one():
    cluster = Cluster(config(proportional=KEEP))
    cluster.add_node("n", cpu=12, gpu=2)
    gang = cluster.add_gang("loaders", 2, cpu=3)
    cluster.advance("20s")
    assert "1 node(s) kept their CPU and memory for idle nvidia.com/gpu" in gang.pods[0].waiting_on
    assert place(cluster, "trainer", cpu=2, gpu=1).node
    assert gang.bound == 2


@pytest.mark.parametrize(("memory", "fits"), [("8G", True), ("8001M", False)])
def test_a_gigabyte_is_kept_for_each_idle_gpu_by_default(memory, fits):
    cluster = Cluster(config(proportional=KEEP))
    cluster.add_node("n", memory="10G", gpu=2)
    assert bool(place(cluster, "p", memory=memory).node) is fits


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"resources": {"*": MOST}}, "a prefix and one"),
        ({"resources": {"*.com/gpu": MOST}}, "a prefix and one"),
        ({"resources": {"cpu": {"type": "Most"}}}, "Invalid enum value 'Most'"),
        ({"sra": {"enabled": True}}, "unknown field `enabled`"),
        ({"sra": {"enable": True, "resources": "a", "resourceWeight": {"b": 1}}}, '"b" in resourceWeight'),
        ({"proportional": KEEP | {"resourceProportion": {"gpu.cpu": 1}}}, '"gpu.cpu" in resourceProportion'),
    ],
)
def test_arguments_that_could_not_work_are_refused(arguments, message):
    with pytest.raises(PumiceError, match=message):
        parse_config(config(**arguments))
