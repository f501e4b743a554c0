import asyncio
from concurrent.futures import Future
from functools import partial

import pytest
from rich.console import Console

from pumice.api.errors import PumiceError
from pumice.kube.client import connect
from pumice.local.cluster import LocalCluster
from pumice.local.demo.scenes import competing_gangs
from pumice.local.demo.stage import Stage


def test_a_scene_fails_when_nothing_schedules_its_jobs(managed_plane, tmp_path, monkeypatch):
    # It would report the programs that earlier tests on this plane have stopped.
    monkeypatch.setattr(managed_plane.control.processes, "check", lambda: None)
    (log := tmp_path / "log").touch()
    cluster = LocalCluster(managed_plane.control, "", log, Future())

    async def play():
        async with (
            connect(managed_plane.kubeconfig) as client,
            Stage(cluster, client, Console(quiet=True), "scene") as stage,
        ):
            stage.until = partial(stage.until, patience=0.3)
            await competing_gangs.play(stage)

    with pytest.raises(PumiceError, match=r"(?s)expected that one job runs whole.*llama: Pending, 0 of 3"):
        asyncio.run(play())
