import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.inputs import Listed
from pumice.api.volcano.cards import ASSIGNED, VGPU_NUMBER
from pumice.core import Options
from pumice.local.layout import Layout
from pumice.shadow.differences import Shadow
from pumice.simulator.documents import typed
from pumice.web.gpu_map import gpu_map
from pumice.web.jobs import job_details
from pumice.web.mirror import KINDS, Contents
from pumice.web.overview import MOST_ROWS, overview
from pumice.web.shadow import read_shadow, shadow_url
from tests.support import manifests


def holding(*documents):
    contents = Contents()
    for kind in KINDS:
        objects = [typed(kind, each) for each in documents if each["kind"] == kind.api.kind]
        contents.receive(Listed(kind, objects, 1))
    return contents


def copy_of(cluster):
    contents = Contents()
    for kind in KINDS:
        contents.receive(Listed(kind, [stored.object for stored in cluster.server[kind].values()], 1))
    return contents


def test_the_map_has_the_lowest_racks_and_counts_a_shared_card_once():
    share = {"extra": {VGPU_NUMBER: 1}, "annotations": {ASSIGNED: "GPU-0-1,NVIDIA,1024,10:"}}
    contents = holding(
        Layout(1, 4, shared_gpus=True).node(0),
        manifests.node("gpu-10", gpu=8, unschedulable=True),
        manifests.node("gpu-9", extra={"amd.com/gpu": 2}),
        manifests.node("cpu-only"),
        manifests.hypernode("a-spine", 2, children=["rack"]),
        manifests.hypernode("rack", nodes=["gpu-9", "gpu-10"]),
        manifests.pod_group("team", 1, queue="vision"),
        manifests.pod("one", node="gpu-0", group="team", **share),
        manifests.pod("two", node="gpu-0", group="team", **share),
        manifests.pod("foreign", node="gpu-10", gpu=3),
        manifests.pod("done", node="gpu-10", gpu=5) | {"status": {"phase": "Succeeded"}},
    )
    assert gpu_map(contents)["racks"] == [
        {"name": "rack", "nodes": [("gpu-9", 2, "", []), ("gpu-10", 8, "cordoned", [("", 3)])]},
        {"name": "", "nodes": [("gpu-0", 4, "", [("vision", 1)])]},
    ]


def test_a_long_list_is_cut_and_the_search_reaches_past_the_cut(cluster):
    minimum = {keys.GPU: "2", f"requests.{keys.GPU}": "2"}  # A ResourceQuota's spelling, which adds nothing.
    for number in range(MOST_ROWS + 1):
        cluster.apply(manifests.pod_group(f"group-{number:03}", 1, minResources=minimum))
    found = overview(copy_of(cluster))
    assert len(found.matching("")["waiting"]["rows"]) == MOST_ROWS
    narrowed = found.matching(f" Group-{MOST_ROWS} ")
    assert [row["name"] for row in narrowed["waiting"]["rows"]] == [f"group-{MOST_ROWS}"]
    assert narrowed["demand"]["gpus"] == 2 * (MOST_ROWS + 1)


def test_a_gang_that_lost_pods_waits_only_for_the_gpus_that_it_lacks():
    contents = holding(
        manifests.pod_group("team", 2),
        manifests.pod("kept", node="gpu-0", group="team", gpu=8),
        manifests.pod("lost", group="team", gpu=4),
    )
    found = overview(contents).matching("")
    assert (found["waiting"]["rows"][0]["gpus"], found["demand"]["gpus"]) == (12, 4)


def test_a_job_shows_its_timers(cluster):
    cluster.add_nodes(1, gpu=8)
    policy = {"event": "PodPending", "action": "AbortJob", "timeout": "5h"}
    cluster.apply(manifests.job("slow", [manifests.task(gpu=8, starts_after="1h")], policies=[policy]))
    cluster.advance("1m")
    details = job_details(copy_of(cluster), "Job", "default/slow")
    assert [timer["action"] for timer in details["timers"]] == ["AbortJob"]
    assert [(pod["name"], pod["gpus"]) for pod in details["pods"]] == [("slow-worker-0", 8)]
    assert job_details(copy_of(cluster), "Job", "default/other") is None


def test_a_job_that_has_ended_shows_the_pods_that_it_kept(cluster):
    cluster.add_nodes(1, gpu=8)
    cluster.submit("done", gpu=8, runs_for="1m")
    cluster.advance("5m")
    details = job_details(copy_of(cluster), "Job", "default/done")
    assert details["phase"] == "Completed"
    assert [(pod["name"], pod["phase"]) for pod in details["pods"]] == [("done-worker-0", "Succeeded")]


def panel_for(report):
    async def answer(request):
        return web.json_response(report)

    async def read():
        async with RawTestServer(answer) as server:
            return await read_shadow(server.make_url("/shadow"))

    return asyncio.run(read())


def test_a_shadow_that_has_not_compared_is_not_shown_to_agree():
    panel = panel_for(Shadow(Options(), 20, 0).report())
    assert panel["problems"] == ["The shadow is not up to date. It has not compared yet."]


def test_differences_that_the_shadow_does_not_list_are_counted():
    rows = [{"kind": "would_start", "namespace": "default", "name": "job"}] * 1000
    panel = panel_for({"version": 1, "totals": {}, "count": 1500, "differences": rows})
    assert (len(panel["rows"]), panel["count"], panel["problems"]) == (MOST_ROWS, 1500, [])


@pytest.mark.parametrize("text", ["localhost:81", "http://localhost:81/", "http://localhost:81/shadow"])
def test_the_shadow_is_found_however_its_address_is_typed(text):
    assert str(shadow_url(text)) == "http://localhost:81/shadow"


@pytest.mark.parametrize("text", ["ftp://localhost", "localhost:port", "http://"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(PumiceError, match="--shadow"):
        shadow_url(text)
