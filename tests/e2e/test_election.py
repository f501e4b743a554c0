"""Replicas of `pumice run` on a real API server: who leads, and what happens when the leader goes."""

import asyncio
import re
import signal
import time
from datetime import UTC, datetime

import pytest

from pumice.kube.client import connect
from pumice.kube.kubeconfig import find_context
from pumice.live.election import Terms, elect
from tests.e2e.test_run import ANY_PORT, metric, pod, refusal
from tests.support.plane import eventually, http_get

LEASES = ("volcano", "vc-controller-manager")
QUICK = (
    "--leader-elect-lease-duration=3s",
    "--leader-elect-renew-deadline=2s",
    "--leader-elect-retry-period=300ms",
)
# Longer than any test waits, so whatever happens did not wait for an expiry or a retry.
SLOW = (
    "--leader-elect-lease-duration=10m",
    "--leader-elect-renew-deadline=9m",
    "--leader-elect-retry-period=5m",
)


@pytest.fixture
def live(plane):
    plane.use_crds("pumice")
    plane.add_nodes(1)
    yield plane
    for lease in plane.list("leases", namespace="volcano-system"):
        plane.delete("lease", lease["metadata"]["name"], namespace="volcano-system")


def holders(plane):
    return [plane.get("lease", name, namespace="volcano-system")["spec"]["holderIdentity"] for name in LEASES]


def identity(running):
    return eventually(lambda: re.search(r"Leading as (\S+),", running.log))[1]


def schedules(plane, name):
    plane.create(pod(name))
    return eventually(lambda: plane.get("pod", name)["spec"]["nodeName"])


def writes(running):
    text = http_get(running.address, "/metrics")[1]
    return re.findall(r'pumice_api_requests_total\{.*verb="(?!GET).*', text)


def hold_as_volcano(plane, name):
    # By its own clock, this holder's Lease ran out long ago.
    renewed = datetime.now(UTC).replace(year=2000).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "volcano-0_7f3a", "leaseDurationSeconds": 2, "renewTime": renewed}
    metadata = {"name": name, "namespace": "volcano-system"}
    plane.apply({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})


def test_a_standby_takes_over_at_once_after_a_clean_stop_or_a_crash_on_the_same_machine(live):
    first, second = live.run_pumice(*SLOW), live.run_pumice(*SLOW)
    assert identity(first).startswith("pumice_")
    assert holders(live) == [identity(first)] * 2
    schedules(live, "under-first")
    assert "Standing by" in second.log
    assert not writes(second)
    assert http_get(second.address, "/healthz")[0] == 200

    assert first.stop() == 0
    schedules(live, "under-second")
    assert holders(live) == [identity(second)] * 2
    assert eventually(lambda: metric(second, "pumice_binds_total", result="bound")) == 1

    second.stop(signal.SIGKILL)
    third = live.run_pumice(*SLOW)
    schedules(live, "under-third")
    assert third.stop() == 0
    assert holders(live) == ["", ""]
    assert "Traceback" not in first.log + second.log + third.log


def test_a_leader_frozen_past_its_lease_is_replaced_and_exits_without_a_write(live):
    frozen, standby = live.run_pumice(*QUICK), live.run_pumice(*QUICK)
    frozen.process.send_signal(signal.SIGSTOP)
    schedules(live, "meanwhile")
    assert holders(live) == [identity(standby)] * 2

    assert standby.stop() == 0
    live.create(pod("tempting"))
    before = live.list("events"), live.list("podgroups"), live.list("pods")
    frozen.process.send_signal(signal.SIGCONT)

    assert frozen.process.wait(30) == 1
    assert "Lost the Lease volcano-system/" in frozen.log
    assert (live.list("events"), live.list("podgroups"), live.list("pods")) == before
    assert "Traceback" not in frozen.log


def test_a_leader_that_nobody_replaced_carries_on_after_a_freeze(live):
    leader = live.run_pumice(*QUICK)
    leader.process.send_signal(signal.SIGSTOP)
    time.sleep(2.1)
    leader.process.send_signal(signal.SIGCONT)
    schedules(live, "afterwards")
    assert "Past the renew deadline" in leader.log


def test_past_the_renew_deadline_no_request_starts_until_a_renewal(live):
    async def lead():
        terms = Terms(lease_duration=3, renew_deadline=2, retry_period=0.1)
        async with (
            connect(live.kubeconfig) as client,
            elect(find_context(live.kubeconfig), terms) as election,
        ):
            client.gates.append(election.fence)
            assert await election.attempt()
            await asyncio.sleep(2)
            request = asyncio.create_task(client.send("GET", "/version"))
            assert not (await asyncio.wait([request], timeout=0.3))[0]
            assert not client.requests
            holding = asyncio.create_task(election.hold())
            assert b"gitVersion" in await asyncio.wait_for(request, 30)
            holding.cancel()

    asyncio.run(lead())


def test_volcano_keeps_pumice_out_for_as_long_as_it_renews_either_lease(live):
    live.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "volcano-system"}})
    hold_as_volcano(live, "volcano")
    live.patch("lease", "volcano", {"spec": {"leaseDurationSeconds": 600}}, namespace="volcano-system")
    pumice = live.run_pumice(*QUICK)
    live.create(pod("waits"))
    for _ in range(12):
        hold_as_volcano(live, "volcano")
        time.sleep(0.25)
    assert "volcano-0_7f3a holds the Lease volcano-system/volcano" in pumice.log
    assert not writes(pumice)
    held = [lease["spec"].get("holderIdentity") for lease in live.list("leases", namespace="volcano-system")]
    assert [holder for holder in held if holder] == ["volcano-0_7f3a"]

    eventually(lambda: live.get("pod", "waits")["spec"]["nodeName"])
    assert holders(live) == [identity(pumice)] * 2

    hold_as_volcano(live, "vc-controller-manager")
    assert pumice.process.wait(30) == 1
    assert "volcano-0_7f3a holds it now" in pumice.log
    assert holders(live) == ["", "volcano-0_7f3a"]


def test_a_role_without_leases_is_told_what_it_needs(live):
    live.kubectl("create", "clusterrole", "onlooker", "--verb=list,watch", "--resource=*.*")
    live.kubectl("create", "clusterrolebinding", "onlooker", "--clusterrole=onlooker", "--user=onlooker")
    config = live.control.write_kubeconfig("other", {"token": live.control.token, "as": "onlooker"})
    message = refusal(live.pumice("run", ANY_PORT, f"--kubeconfig={config}"))
    assert re.search("permission to get, watch, create and patch leases.*--leader-elect=false", message)
