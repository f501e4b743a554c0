"""The arguments and switches that say what an extender is asked."""

import pytest

from pumice.api.errors import PumiceError
from pumice.scheduler.config import parse_config
from tests.support import manifests
from tests.support.extender import NO, Extender, config, only_on


@pytest.mark.parametrize(
    ("part", "field", "resource", "managed"),
    [
        ("containers", "requests", "memory", True),
        ("containers", "limits", "memory", True),
        ("initContainers", "requests", "memory", True),
        ("initContainers", "limits", "memory", True),
        ("containers", "requests", "cpu", False),
    ],
)
def test_only_a_pod_that_names_a_managed_resource_is_asked_about(cluster, part, field, resource, managed):
    cluster.add_nodes(1)
    extender = Extender(cluster, {"predicate": only_on()}, managedResources=["memory"])
    manifest = manifests.pod("a", cpu=None)
    manifest["spec"][part] = [{"name": "own", "image": "trainer", "resources": {field: {resource: "1"}}}]
    pod = cluster.apply(manifest)
    cluster.advance(5)
    assert (bool(extender.calls), pod.node) == (managed, None if managed else "node-0")


def test_a_switch_turns_its_verb_off(cluster):
    cluster.add_nodes(1)
    off = {"enableJobReady": False, "enablePredicate": False}
    extender = Extender(cluster, {"jobReady": NO, "predicate": only_on()}, switches=off)
    gang = cluster.add_gang("a")
    cluster.advance(1)
    assert (gang.bound, extender.calls) == (1, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "extender:8713"}, "urlPrefix must be a URL"),
        ({"httpTimeout": "soon"}, "httpTimeout: 'soon' is not a duration"),
        ({"managedResources": "nvidia.com/gpu"}, "managedResources.*Expected `array`"),
        ({"jobreadyVerb": "x"}, 'did you mean "extender.jobReadyVerb"'),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(PumiceError, match=message):
        parse_config(config([], **options))
