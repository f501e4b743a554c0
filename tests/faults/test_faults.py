"""Faults on a real etcd and kube-apiserver, under load. One file, so that they share a control plane."""

import asyncio
import copy
import random
import signal
import socket
import ssl
from base64 import b64encode
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import pytest
import uvloop
import yaml

from pumice.api import keys
from pumice.api.inputs import Listed
from pumice.api.kubernetes.node import Node
from pumice.api.meta import Api
from pumice.kube import credentials, pages, renewal
from pumice.kube.client import connect
from pumice.kube.errors import ApiError
from pumice.live.watching.inbox import Inbox
from pumice.live.watching.informers import follow
from pumice.local.control_plane import ControlPlane
from pumice.local.pki import Authority
from tests.faults.audit import audit
from tests.faults.history import FLAGS, History
from tests.faults.load import COPIES
from tests.faults.trial import Trial
from tests.support.account import token_of
from tests.support.outage import outage
from tests.support.plane import Plane, Refused, eventually
from tests.support.proxy import LoseReply, Proxy, Refuse


def write(method, *parts, holding=""):
    return lambda request: (
        request.method == method
        and all(part in request.path for part in parts)
        and holding.encode() in request.body
    )


BINDING = {"binding a gang": write("POST", "/rivals", "/binding")}
EVICTING = {
    "counting an eviction": write("PATCH", "/jobs/preemption", holding=keys.EVICTION_COUNTS),
    "deleting a victim": write("DELETE", "/pods/preemption"),
}
MIGRATING = {
    "reserving room": write("POST", "/reservations"),
    "evicting a migrant": write("POST", "/eviction"),
}
RETRYING = {"counting a retry": write("PATCH", "/jobs/retries", holding='"retryCount":1')}


@pytest.fixture(scope="module")
def _own_plane():
    with ControlPlane(apiserver_flags=FLAGS) as control:
        plane = Plane(control)
        plane.use_crds("pumice")
        yield plane


@pytest.fixture(scope="module")
def uncached(_own_plane):
    """The watch cache would go on serving what etcd has forgotten."""
    with outage(_own_plane.control, _own_plane.control.binaries.kube_apiserver, "--watch-cache=false"):
        pass


@pytest.fixture
def plane(_own_plane):
    _own_plane.namespace = _own_plane.new_namespace()
    yield _own_plane
    _own_plane.clean_up()


@pytest.fixture
def trial(plane):
    with ExitStack() as stack:
        yield Trial(plane, stack)


def test_kill_9_while_binding_evicting_migrating_and_retrying(trial):
    trial.proxy.break_at = BINDING | EVICTING | MIGRATING | RETRYING
    while trial.proxy.break_at:
        replica = trial.start()
        if trial.run_to_breakpoint() in BINDING:
            assert sum(trial.load.bound("rivals").values()) == 1
            assert any("half bound" in found for found in audit(trial.history.read(), []))
        assert replica.stop(signal.SIGKILL) == -signal.SIGKILL
        trial.proxy.resume(deliver=False)
    trial.start()
    changes = trial.finish(kills=len(trial.replicas) - 1)
    _check_that_the_audit_can_fail(changes, trial.requests)


def _check_that_the_audit_can_fail(changes, requests):
    def after(kind, edit):
        forged = copy.deepcopy(changes)
        for change in forged:
            if change.object and change.object["kind"] == kind:
                edit(change.object)
        return "\n".join(audit(forged, requests))

    def shrink_cards(node):
        notes = node["metadata"].get("annotations", {})
        notes.update({key: value.replace(",1000,", ",700,") for key, value in notes.items()})

    def forget_evictions(job):
        job["metadata"]["annotations"].pop(keys.EVICTION_COUNTS, None)

    assert "node rivals0" in after("Node", lambda node: node["status"]["allocatable"].update({keys.GPU: "4"}))
    assert "card cards0" in after("Node", shrink_cards)
    assert "queue capped0" in after("Queue", lambda queue: queue["spec"].update(capability={keys.GPU: "5"}))
    assert "0 retries for 2 failures" in after("Job", lambda job: job.get("status", {}).pop("retryCount", 0))
    assert "times for 0 retries, 0 evictions" in after("Job", forget_evictions)
    assert "went through 2 times" in audit(changes, requests * 2)[0]


def test_a_leader_frozen_past_its_lease_with_binds_in_flight(trial):
    trial.proxy.break_at = dict(BINDING)
    terms = ("lease-duration=7s", "renew-deadline=6s", "retry-period=1s")
    leader = trial.start(*(f"--leader-elect-{term}" for term in terms))
    eventually(lambda: "Leading" in leader.log)
    trial.run_to_breakpoint()
    leader.process.send_signal(signal.SIGSTOP)
    assert sum(trial.load.bound("rivals").values()) == 1
    # Its first try is refused, as by an API server that has just restarted.
    proxy, refusals = trial.new_proxy(), [Refuse(403)]
    proxy.spoil = lambda request: refusals.pop() if refusals and request.method == "PATCH" else None
    standby = trial.start(proxy=proxy)

    # The old leader's requests arrive, and it wakes, in the midst of the new one's work.
    trial.load.run(until=lambda: 4 in trial.load.bound("rivals").values())
    assert "Leading" in standby.log
    assert not refusals
    trial.proxy.resume(deliver=True)
    leader.process.send_signal(signal.SIGCONT)
    trial.finish(freezes=1)
    assert leader.process.wait(60) == 1
    assert "Lost the Lease" in leader.log


def test_the_api_server_and_etcd_are_killed_and_come_back(trial):
    control, proxy = trial.plane.control, trial.proxy
    etcd_port = int(control.etcd_address.rpartition(":")[2])
    programs = {control.binaries.kube_apiserver: control.port, control.binaries.etcd: etcd_port}
    proxy.break_at = BINDING | {"deleting a victim": EVICTING["deleting a victim"]}
    # A server that starts refuses everyone until it has read the roles. For the usual account, that would
    # pass for a permission that the manifest lacks.
    trial.plane.kubectl("create", "serviceaccount", "restarts")
    account = f"--serviceaccount={trial.plane.namespace}:restarts"
    trial.plane.kubectl("create", "clusterrolebinding", "restarts", "--clusterrole=cluster-admin", account)
    token = token_of(trial.plane, trial.plane.namespace, "restarts")
    trial.kubeconfig = control.write_kubeconfig("restarts", {"token": token})
    trial.start()
    for program, port in programs.items():
        trial.run_to_breakpoint()
        with outage(control, program):
            before = len(proxy.log)
            proxy.resume(deliver=True)
            eventually(lambda before=before: len(proxy.log) > before)
            with pytest.raises(OSError):
                socket.create_connection(("127.0.0.1", port)).close()
        eventually(lambda: _lists(trial.plane))
    trial.finish(restarts=len(programs), expired=sum(request.status == 410 for request in proxy.log))


def _lists(plane):
    """A server that has just started answers 429 until its caches are filled."""
    with suppress(Refused):
        return [plane.list(kind) for kind in ("pods", "nodes", "vcjob", "pmj")]


def test_429_with_retry_after_and_5xx(trial):
    dice, seen = random.Random(1), Counter()
    errors = [Refuse(500), Refuse(502), Refuse(504)]

    def spoil(request):
        # The first of each sort is throttled, and then one in five fails.
        sort = "watch" if request.is_watch else request.path.rpartition("/")[2]
        seen[sort] += 1
        if seen[sort] == 1 and sort in ("watch", "binding", "eviction", "pods"):
            return Refuse(429, retry_after=1)
        if seen[sort] == 2 and sort == "binding":
            return Refuse(503, retry_after=1)
        return dice.choice(errors) if dice.random() < 0.2 and "/leases" not in request.path else None

    trial.proxy.spoil = spoil
    trial.start()
    trial.finish()
    assert {request.fault.status for request in trial.requests if request.fault} == {429, 500, 502, 503, 504}
    for sort in ("/binding", "/eviction"):
        sent = [request for request in trial.requests if request.path.endswith(sort)]
        again = next(request for request in sent[1:] if request.path == sent[0].path)
        assert again.at - sent[0].at >= 0.99
    assert not any("budget" in event["message"] for event in trial.plane.list("events", namespace="*"))


def test_lost_replies(trial):
    dice, seen = random.Random(1), set()

    def spoil(request):
        # The first write of each sort to each object, and then one in five.
        first = (sort := (request.method, request.path)) not in seen
        seen.add(sort)
        if request.is_write and (first or dice.random() < 0.2):
            return dice.choice([LoseReply(), LoseReply(504)])
        return None

    trial.start()
    trial.proxy.spoil = spoil
    trial.finish()
    lost = [request for request in trial.requests if request.fault and request.applied]
    for test in (*BINDING.values(), *MIGRATING.values(), EVICTING["deleting a victim"]):
        assert any(map(test, lost))


def test_watches_stall_in_silence(trial):
    trial.proxy.break_at = dict(BINDING)
    replica = trial.start(short_watches=COPIES == 1)
    trial.run_to_breakpoint()
    stalled = eventually(trial.proxy.stall_watches)
    trial.proxy.resume(deliver=True)
    trial.finish()
    eventually(lambda: "timed out" in replica.log, 60)
    assert stalled


def test_resource_versions_expire(uncached, trial):
    proxy = trial.proxy
    proxy.break_at = BINDING | EVICTING | MIGRATING
    trial.start()
    compactions = len(proxy.break_at)
    for _ in range(compactions):
        trial.run_to_breakpoint()
        proxy.cut_watches()
        proxy.resume(deliver=True)
        trial.history.read()
        trial.history.compact()
        proxy.allow_watches()
    eventually(lambda: any(each.status == 410 and each.path == "/api/v1/pods" for each in proxy.log))
    trial.finish(compactions=compactions, expired=sum(request.status == 410 for request in proxy.log))


def test_a_list_outlasts_throttling_and_an_expired_continue_token(uncached, plane, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)
    names, history = plane.add_nodes(5), History(plane)

    def spoil(request):
        if len(proxy.log) == 2:
            return Refuse(429, retry_after=1)
        return history.compact() if "continue" in request.query else None

    async def story():
        async with connect(proxy.kubeconfig(plane.kubeconfig)) as client:
            return await client.list(Node)

    with Proxy(plane.control) as proxy:
        proxy.spoil = spoil
        assert [node.name for node in uvloop.run(story()).objects] == names
    sent = [("continue" in each.query, "limit" in each.query, each.status) for each in proxy.log]
    assert sent == [(False, True, 200), (True, True, None), (True, True, 410), (False, False, 200)]


def test_a_version_from_before_a_restore_of_etcd_is_not_waited_for(plane):
    names, inbox = plane.add_nodes(1), Inbox()

    async def story():
        async with connect(proxy.kubeconfig(plane.kubeconfig)) as client:
            following = asyncio.create_task(follow(client, Node, 10**9, inbox.put))
            letters = await asyncio.to_thread(inbox.take, 60)
            following.cancel()
            return letters

    with Proxy(plane.control) as proxy:
        # A restore takes the API server away.
        proxy.spoil = lambda request: Refuse(502) if len(proxy.log) == 1 else None
        [listed] = uvloop.run(story())
    assert isinstance(listed, Listed)
    assert [node.name for node in listed.objects] == names


async def whoami(client):
    review = Api("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", namespaced=False)
    return (await client.create(review, {"metadata": {}}))["status"]["userInfo"]["username"]


def test_a_rotated_token_is_picked_up_and_a_half_written_one_is_not(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_FILES_AFTER", 0)
    monkeypatch.setattr(renewal, "_SHORTEST_RENEWAL", 0)
    monkeypatch.setattr(renewal, "_RETRY_AFTER", 0)
    plane.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "next"}})
    path = f"/api/v1/namespaces/{plane.namespace}/serviceaccounts/next/token"
    issued, file = plane.request("POST", path, {"spec": {}})["status"]["token"], tmp_path / "token"
    file.write_text(plane.control.token)

    async def story():
        async with connect(plane.control.write_kubeconfig("rotating", {"tokenFile": str(file)})) as client:
            file.write_text("")
            assert await whoami(client) == "admin"
            file.write_text(issued)
            assert await whoami(client) == f"system:serviceaccount:{plane.namespace}:next"

    uvloop.run(story())


@contextmanager
def new_authority(control):
    """The API server moves to another CA, for its own certificate and for its clients'."""
    authority = Authority()
    server = authority.server()
    files = {"ca.crt": authority.certificate, "server.crt": server.certificate, "server.key": server.key}
    before = {name: (control.folder / name).read_bytes() for name in files}

    def serve(contents):
        for name, content in contents.items():
            (control.folder / f"{name}.new").write_bytes(content)
            (control.folder / f"{name}.new").replace(control.folder / name)
        wanted = contents["server.crt"].decode()
        eventually(lambda: ssl.get_server_certificate(("127.0.0.1", control.port)) == wanted, 120)

    try:
        serve(files)
        yield authority
    finally:
        serve(before)


def test_a_new_ca_and_client_certificate_are_picked_up(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_REREAD_FILES_AFTER", 3600)

    def issue(authority, user):
        pair = authority.client(user)
        parts = {"client-certificate": pair.certificate, "client-key": pair.key}
        for name, content in (parts | {"ca": authority.certificate}).items():
            (tmp_path / name).write_bytes(content)
        config = yaml.safe_load(plane.kubeconfig.read_text())
        cluster = {"server": plane.control.server}
        config["clusters"][0]["cluster"] = cluster | {"certificate-authority": "ca"}
        config["users"][0]["user"] = {name: name for name in parts}
        (tmp_path / "by-file").write_text(yaml.safe_dump(config))
        bundle = b64encode(authority.certificate).decode()
        config["clusters"][0]["cluster"] = cluster | {"certificate-authority-data": bundle}
        config["users"][0]["user"] = {f"{name}-data": b64encode(pem).decode() for name, pem in parts.items()}
        (tmp_path / "inline").write_text(yaml.safe_dump(config))

    async def becomes(client, user):
        # The server takes in its own certificate and its clients' CA separately.
        async with asyncio.timeout(120):
            while True:
                with suppress(ApiError):
                    if await whoami(client) == user:
                        return
                await asyncio.sleep(0.1)

    async def story():
        issue(plane.control.authority, "old")
        async with connect(tmp_path / "by-file") as connected, connect(tmp_path / "inline") as idle:
            assert await whoami(connected) == "old"
            with new_authority(plane.control) as authority:
                issue(authority, "new")
                await becomes(connected, "new")
                await becomes(idle, "new")
            assert connected.requests["POST", 401]

    uvloop.run(story())
