import pytest

from pumice.api import keys


def oversubscribe(cluster, node, cpu, memory):
    notes = {keys.OVERSUBSCRIPTION_CPU: cpu, keys.OVERSUBSCRIPTION_MEMORY: memory}
    cluster.patch(node, {"metadata": {"annotations": notes}})
    cluster.advance("2s")


def test_millicores_and_bytes_add_to_a_node_and_taking_them_back_evicts_nothing(cluster):
    node = cluster.add_node("n", cpu=2, memory="2G")
    gang = cluster.add_gang("g", 6, min_member=1, cpu=1, memory="1G")
    cluster.advance("5s")
    assert gang.bound == 2
    oversubscribe(cluster, node, "2999.5", "1e9")
    assert gang.bound == 3
    oversubscribe(cluster, node, "2999.5", "4000000000")
    assert gang.bound == 4
    oversubscribe(cluster, node, None, None)
    cluster.advance("2m")
    assert gang.running == 4


@pytest.mark.parametrize("garbage", ["", "lots", "4Gi", "-1000", "NaN", "inf", "1e30"])
def test_what_is_no_plain_amount_neither_adds_nor_takes(cluster, garbage):
    oversubscribe(cluster, cluster.add_node("n", cpu=2, memory="2G"), garbage, garbage)
    gang = cluster.add_gang("g", 3, min_member=1, cpu=1, memory="1G")
    cluster.advance("5s")
    assert gang.bound == 2
