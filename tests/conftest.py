import gc
import signal

import pytest
from hypothesis import HealthCheck, settings

from pumice.local.control_plane import ControlPlane
from pumice.runtime.garbage import collect_seldom
from tests.support.account import AUDIT, OWNER_CHECKS
from tests.support.cluster import Cluster
from tests.support.plane import Plane

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A group runs on one worker, which pays once for its control plane or its CRDs.
_LONGEST_FIRST = ("tests/faults/test_faults.py", "managed", "upstream", "tests/local/test_commands.py")


def pytest_collection_modifyitems(items):
    """Tests on a real API server go first, in groups. The rest are quick, and even out the end."""
    groups = {name: [] for name in _LONGEST_FIRST}
    rest = []
    for item in items:
        file = item.nodeid.partition("::")[0]
        if "managed_plane" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("managed"))
        elif ("plane" in item.fixturenames or file in groups) and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(file))
        marker = item.get_closest_marker("xdist_group")
        (groups.setdefault(marker.args[0], []) if marker else rest).append(item)
    items[:] = [item for group in (*groups.values(), rest) for item in group]


def pytest_collection_finish():
    # Or the collector would walk every module and test, over and over.
    gc.freeze()
    collect_seldom()


@pytest.fixture
def cluster():
    """A simulated cluster with no nodes, on which Pumice runs with its default configuration."""
    return Cluster()


@pytest.fixture(scope="session")
def _shared_plane():
    with ControlPlane(apiserver_flags=AUDIT) as control:
        yield Plane(control)


@pytest.fixture(scope="session")
def _shared_managed_plane():
    # Only here: the check of owners refuses for up to 30 s after a CRD is added, and these CRDs stay put.
    with ControlPlane(controller_manager=True, apiserver_flags=AUDIT + OWNER_CHECKS) as control:
        plane = Plane(control)
        plane.use_crds("pumice")
        control.start_controller_manager()
        yield plane


@pytest.fixture
def plane(_shared_plane):
    """A real etcd and kube-apiserver, with a fresh namespace and no nodes or pods.

    CRDs stay as the last test left them, so a test that cares calls `use_crds`.
    """
    _shared_plane.namespace = _shared_plane.new_namespace()
    yield _shared_plane
    _shared_plane.clean_up()


@pytest.fixture
def managed_plane(_shared_managed_plane):
    """Like `plane`, with Pumice's CRDs and a kube-controller-manager: Deployments and garbage collection."""
    _shared_managed_plane.namespace = _shared_managed_plane.new_namespace()
    yield _shared_managed_plane
    _shared_managed_plane.clean_up()


@pytest.fixture(params=["pumice", pytest.param("upstream", marks=pytest.mark.xdist_group("upstream"))])
def either_crds(request, plane):
    """Runs a test twice: on Pumice's CRDs, and on upstream's."""
    plane.use_crds(request.param)
    return request.param


def pytest_sessionstart():
    # Under nohup or `&` these are ignored, and the programs that tests interrupt would inherit that.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
