import pytest

from pumice.api.errors import PumiceError
from pumice.local.control_plane import ControlPlane
from tests.support.plane import alive


def test_the_admin_may_do_anything_and_a_stranger_nothing(plane):
    assert plane.kubectl("auth", "can-i", "*", "*").strip() == "yes"
    assert "Forbidden" in plane.kubectl("get", "pods", "--as=stranger", check=False)


def test_a_server_that_fails_to_start_says_why_and_leaves_nothing():
    control = ControlPlane(apiserver_flags=["--no-such-flag"])
    with pytest.raises(PumiceError, match=r"(?s)kube-apiserver stopped.*no-such-flag"), control:
        pass
    assert not alive(control.processes.pids)
    assert not control.folder.exists()
