import pytest

from tests.support.moves import Workload


@pytest.fixture
def web(cluster):
    cluster.add_nodes(2, gpu=8)
    web = Workload(cluster, "StatefulSet", gpu=4)
    web.run(2)
    return web
