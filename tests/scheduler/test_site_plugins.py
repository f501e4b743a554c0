"""Plugins of a site's own, found through real entry points."""

import itertools
import json
import sys
import types

import numpy as np
import pytest

from pumice.api.errors import PumiceError
from pumice.plugin import Plugin
from pumice.scheduler.config import parse_config
from tests.support.cluster import Cluster


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Takes a class, or an entry point's text."""
    module = types.ModuleType("site_under_test")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    serial = itertools.count()

    def install(target, name="mine"):
        number = next(serial)
        if not isinstance(target, str):
            setattr(module, f"plugin{number}", target)
            target = f"{module.__name__}:plugin{number}"
        info = tmp_path / str(number) / f"site{number}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: site{number}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[pumice.plugins]\n{name} = {target}\n")
        monkeypatch.syspath_prepend(info.parent)

    return install


def config(*names, **entry):
    plugins = [{"name": name, **entry} for name in names] + [{"name": "gang"}, {"name": "predicates"}]
    return json.dumps({"actions": "enqueue, allocate, backfill", "tiers": [{"plugins": plugins}]})


def having(**methods):
    members = {name: staticmethod(method) for name, method in methods.items()}
    return type("Mine", (Plugin,), {"reads": ("rack",), **members})


class Rack(Plugin):
    reason = "node(s) were in another rack"
    reads = ("rack",)

    def __init__(self, label: str = "rack"):
        self.label = label

    def filter(self, pod, nodes):
        return nodes.label(self.label) == (pod.annotations.get("rack") or pod.labels["rack"])


def racks(text, **options):
    cluster = Cluster(text, **options)
    for rack in "ab":
        cluster.add_node(rack, cpu=4, labels={"rack": rack})
    return cluster


def wanting(*racks, where="annotations"):
    return [{where: {"rack": rack}} if rack else {} for rack in racks]


@pytest.mark.parametrize("where", ["annotations", "labels"])
@pytest.mark.parametrize("least", [1, 2])
def test_pods_that_differ_only_in_what_a_filter_reads_get_their_own_nodes_and_reasons(install, where, least):
    install(Rack)
    cluster = racks(config("mine"))
    cluster.add_node("full", cpu="1m")
    gang = cluster.add_gang("g", wanting("c", "b", "a", where=where), min_member=least)
    cluster.advance(5)
    first = gang.pods[0]
    assert [pod.node for pod in gang.pods] == [None, "b", "a"]
    assert first.waiting_reason == "Unschedulable"
    assert first.waiting_on == "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) were in another rack."

    cluster.patch(first, {"metadata": {where: {"rack": "b"}}})
    cluster.advance(1)
    assert first.node == "b"


def test_a_filter_that_a_reload_adds_tells_waiting_pods_apart_and_a_node_label_wakes_them(install):
    install(Rack)
    cluster = Cluster(config())
    gang = cluster.add_gang("g", wanting("c", "a"), min_member=1)
    cluster.advance(5)
    cluster.configure(config("mine", arguments={"label": "row"}))
    node = cluster.add_node("n", labels={"row": "a"})
    cluster.advance(1)
    assert [pod.node for pod in gang.pods] == [None, "n"]
    cluster.patch(node, {"metadata": {"labels": {"row": "c"}}})
    cluster.advance(1)
    assert gang.bound == 2


def test_a_filter_that_reads_free_room_is_asked_again_when_a_pod_lands(install):
    install(having(filter=lambda pod, nodes: nodes.free("cpu") < nodes.allocatable("cpu")))
    cluster = racks(config("mine"))
    gang = cluster.add_gang("g")
    cluster.advance(5)
    assert gang.waiting_on == '0/2 nodes are available: 2 node(s) were refused by plugin "mine".'
    cluster.add_pod("other", node="b", schedulerName="other")
    cluster.advance(1)
    assert gang.nodes == ["b"]


def test_a_node_that_two_filters_refuse_is_counted_once_and_a_switch_turns_them_off(install):
    install(Rack)
    install(having(filter=lambda pod, nodes: np.zeros(len(nodes), bool)), "none")
    cluster = racks(config("mine", "none"))
    gang = cluster.add_gang("g", wanting("a"))
    cluster.advance(5)
    assert gang.waiting_on.endswith(
        '1 node(s) were in another rack, 1 node(s) were refused by plugin "none".'
    )
    cluster.configure(config("mine", "none", enablePredicate=False))
    cluster.advance(1)
    assert gang.bound == 1


def test_a_score_chooses_the_node_and_cannot_write_to_the_scheduler(install):
    def score(pod, nodes):
        for array in (nodes.allocatable("cpu"), nodes.free("cpu"), nodes.names, nodes.label("rack")):
            array[:] = 0
        return nodes.names == "b"

    install(having(score=score))
    cluster = racks(config("mine"))
    cluster.delete(cluster.get("Node", "a"))
    cluster.add_node("0-first")
    gang = cluster.add_gang("g", 5)
    cluster.advance(1)
    assert gang.nodes == ["b"] * 4 + ["0-first"]


def contest(hook, **options):
    """Two pods and room for one. Returns the winner, which is `a` unless the plugin says otherwise."""
    cluster = Cluster(config("mine"), **options)
    for name in "ab":
        cluster.add_queue(name)
        if hook != "order_pods":
            cluster.add_gang(name, queue=name if hook == "order_queues" else "a", labels={"name": name})
    if hook == "order_pods":
        cluster.add_gang("g", [{"labels": {"name": name}} for name in "ab"], min_member=1)
    cluster.advance(5)
    node = cluster.add_node("n", cpu=1)
    cluster.advance(5)
    [winner] = node.pods
    return winner.labels["name"], cluster.errors


def name_of(view):
    return view.labels.get("name") or view.name


ORDERS = ["order_pods", "order_gangs", "order_queues"]


@pytest.mark.parametrize("hook", ORDERS)
@pytest.mark.parametrize(("a", "b", "winner"), [(0, 0, "a"), (1, np.float32(0.5), "b"), ((1, 2), 1, "b")])
def test_the_lower_key_goes_first(install, hook, a, b, winner):
    install(having(**{hook: lambda view: {"a": a, "b": b}[name_of(view)]}))
    assert contest(hook) == (winner, [])


@pytest.mark.parametrize("hook", ORDERS)
@pytest.mark.parametrize("bad", [lambda: None, lambda: (1, "x"), lambda: float("nan"), lambda: 1 / 0])
def test_what_cannot_be_ordered_goes_last_and_is_logged_once(install, hook, bad):
    install(having(**{hook: lambda view: bad() if name_of(view) == "a" else 9}))
    winner, [error] = contest(hook, allow_errors=True)
    assert winner == "b"
    assert f'Plugin "mine" failed in {hook}' in error


def test_a_queue_key_that_never_holds_still_does_not_hang_the_cycle(install):
    counter = iter(range(1000))
    install(having(order_queues=lambda queue: next(counter)))
    assert contest("order_queues")[1] == []


BAD_ANSWERS = [
    lambda pod: 1 / 0,
    lambda pod: sys.exit(3),
    lambda pod: None,
    lambda pod: True,
    lambda pod: [True],
    lambda pod: ["yes", "no"],
    lambda pod: [float("nan"), 1.0],
    lambda pod: [float("inf"), 1.0],
    lambda pod: pod.requests.clear(),
]


@pytest.mark.parametrize("bad", [*BAD_ANSWERS, lambda pod: [pod.labels.get("undeclared") is None] * 2])
def test_a_broken_filter_holds_only_the_pods_that_depend_on_it(install, bad):
    install(having(filter=lambda pod, nodes: bad(pod) if "rack" in pod.annotations else [True, True]))
    cluster = racks(config("mine"), allow_errors=True)
    whole = cluster.add_gang("whole", wanting(None, "x"))
    elastic = cluster.add_gang("elastic", [*wanting("x", None), {"cpu": 9}], min_member=1)
    cluster.advance(5)
    assert [pod.waiting_reason for pod in whole.pods] == ["SchedulerError"] * 2
    assert all('Plugin "mine" failed: ' in pod.waiting_on for pod in whole.pods)
    assert [pod.waiting_reason for pod in elastic.pods] == ["SchedulerError", "", "Unschedulable"]
    assert (whole.bound, elastic.bound) == (0, 1)
    writes = len(cluster.writes)
    cluster.advance("3m")
    assert len(cluster.writes) == writes
    [error] = cluster.errors
    assert 'Plugin "mine" failed in filter' in error and "Traceback" in error


@pytest.mark.parametrize("bad", BAD_ANSWERS)
def test_pods_are_placed_without_a_broken_score(install, bad):
    install(having(score=lambda pod, nodes: bad(pod)))
    cluster = racks(config("mine"), allow_errors=True)
    gang = cluster.add_gang("g", 3)
    cluster.advance(1)
    [error] = cluster.errors
    assert gang.bound == 3 and 'Plugin "mine" failed in score' in error


class Picky(Rack):
    def __init__(self, level: int):
        raise RuntimeError(f"no level {level}")


@pytest.mark.parametrize(
    ("target", "arguments", "words"),
    [
        ("absent_module:Plugin", {}, "could not be loaded.*absent_module"),
        (dict, {}, "not a subclass"),
        (having(), {}, "defines none of filter"),
        (type("Loose", (Rack,), {"reads": "rack"}), {}, "list of strings"),
        (Picky, {"level": "3"}, "could not be constructed: RuntimeError: no level 3"),
        (Picky, {}, "level"),
        (Picky, {"level": "high"}, "argument level.*Expected `int`"),
        (Rack, {"lable": "x"}, 'did you mean "label"'),
    ],
)
def test_a_plugin_that_cannot_be_built_is_an_error_only_where_it_is_listed(install, target, arguments, words):
    install(target)
    assert parse_config(config()).actions
    with pytest.raises(PumiceError, match=words) as raised:
        parse_config(config("mine", arguments=arguments))
    assert 'plugin "mine"' in str(raised.value)


def test_a_name_must_be_spelt_right_and_belong_to_one_plugin(install):
    install(Rack)
    with pytest.raises(PumiceError, match='did you mean "mine"'):
        parse_config(config("mines"))
    install(Rack)
    with pytest.raises(PumiceError, match='"mine" is installed more than once'):
        parse_config(config("mine"))
    install(Rack, "gang")
    with pytest.raises(PumiceError, match=r'"gang" from .* clashes with a built-in'):
        parse_config(config())
