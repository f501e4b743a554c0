import pytest

from pumice.api import keys


@pytest.mark.parametrize(("min_member", "wait"), [(2, "1s"), (3, "61s")], ids=["complete", "incomplete"])
def test_a_late_member_that_no_node_can_hold_gives_up_its_share(cluster, min_member, wait):
    cluster.add_nodes(2, gpu=8)
    cluster.add_gang("growing", pods=1, min_member=min_member, gpu=1)
    cluster.advance("1s")
    cluster.add_pod("giant", group="growing", gpu=9)
    cluster.advance(wait)
    assert cluster.scheduler.state.gangs["default/growing"].stranded[keys.GPU] >= 9
