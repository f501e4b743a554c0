import sys

import pytest

from pumice.api.errors import PumiceError
from pumice.local.binaries import find_binaries
from pumice.local.control_plane import ControlPlane


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_without_the_local_extra_the_message_says_what_to_install(empty_cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(PumiceError, match=r"pip install 'pumice\[local\]'"):
        find_binaries()


def test_a_failed_download_is_explained_and_not_taken_for_an_install(empty_cache, monkeypatch):
    async def offline(*_, **__):
        raise RuntimeError("error sending request:\n    connection refused")

    monkeypatch.setattr("rattler.solve", offline)
    for _ in range(2):
        with pytest.raises(PumiceError, match=r"request: connection refused.*KUBEBUILDER_ASSETS"):
            find_binaries()


def test_a_cache_folder_that_cannot_be_made_is_named(empty_cache, tmp_path):
    (tmp_path / "pumice").write_text("a file in the way")
    with pytest.raises(PumiceError, match="Cannot use the cache folder"):
        find_binaries()


def test_assets_that_lack_a_program_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    with pytest.raises(PumiceError, match=f"no program etcd in {tmp_path}"), ControlPlane():
        pass
