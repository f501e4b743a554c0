import pytest

from pumice.api.errors import PumiceError
from pumice.api.keys import DISCOVERY_CONFIGMAP
from pumice.local.layout import Layout, rack_discovery
from tests.support.cluster import Cluster


def furnished(layout):
    cluster = Cluster(layout.scheduler_conf(), discovery_configmap=DISCOVERY_CONFIGMAP)
    for number in range(layout.nodes):
        cluster.apply(layout.node(number))
    return cluster


def test_racks_are_as_even_as_can_be_and_each_gets_a_hypernode():
    cluster = furnished(Layout(nodes=7, gpus=8, racks=3))
    cluster.apply(rack_discovery())
    cluster.advance("20s")

    assert sorted(each.status["nodeCount"] for each in cluster.list("HyperNode")) == [2, 2, 3]


def test_a_shared_card_takes_pods_until_its_memory_is_used():
    cluster = furnished(Layout(nodes=1, gpus=1, shared_gpus=True))
    half = {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 40960}
    job = cluster.submit("notebooks", pods=3, min_available=1, extra=half)
    cluster.advance("5s")

    assert job.running == 2


def test_a_plain_layout_keeps_the_default_configuration():
    assert Layout(nodes=4, gpus=8).scheduler_conf() is None


@pytest.mark.parametrize(("options", "words"), [({"racks": 5}, "--nodes"), ({"shared_gpus": True}, "--gpus")])
def test_a_layout_that_cannot_be_is_refused(options, words):
    with pytest.raises(PumiceError, match=words):
        Layout(nodes=4, gpus=0, **options)
