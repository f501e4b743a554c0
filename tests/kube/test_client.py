import asyncio
import json
import time
from base64 import b64encode
from contextlib import suppress

import pytest
import uvloop

from pumice.api.kubernetes.node import Node
from pumice.api.meta import Api
from pumice.api.times import format_time
from pumice.kube import kubeconfig as kubeconfig_module
from pumice.kube import pages
from pumice.kube.client import connect
from pumice.kube.errors import ApiError
from tests.support.account import admin_certificate

EXEC_VERSION = "client.authentication.k8s.io/v1"


def node_names(kubeconfig):
    async def story():
        async with connect(kubeconfig) as client:
            return [node.name for node in (await client.list(Node)).objects]

    return uvloop.run(story())


def exec_plugin(reply):
    return {"exec": {"apiVersion": EXEC_VERSION, "command": "cat", "args": [str(reply)]}}


def answer(reply, **status):
    reply.write_text(json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}))


def test_every_kind_of_credential_gets_in(plane, tmp_path):
    names, admin = plane.add_nodes(1), admin_certificate(plane.control)
    (tmp_path / "token").write_text(plane.control.token + "\r\n")
    answer(tmp_path / "by-token", token=plane.control.token)
    pair = {"clientCertificateData": admin.certificate.decode(), "clientKeyData": admin.key.decode()}
    answer(tmp_path / "by-certificate", **pair)
    users = [
        {"tokenFile": str(tmp_path / "token")},
        {"client-certificate": "admin.crt", "client-key": "admin.key"},
        {
            "client-certificate-data": b64encode(admin.certificate).decode(),
            "client-key-data": b64encode(admin.key).decode(),
        },
        exec_plugin(tmp_path / "by-token"),
        exec_plugin(tmp_path / "by-certificate"),
    ]
    for user in users:
        assert node_names(plane.control.write_kubeconfig("other", user)) == names

    with pytest.raises(ApiError, match='User "guest" cannot list'):
        node_names(plane.control.write_kubeconfig("other", {"token": plane.control.token, "as": "guest"}))


def test_in_a_pod_it_uses_the_service_account(plane, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(plane.control.token)
    (tmp_path / "ca.crt").write_bytes(plane.control.authority.certificate)
    monkeypatch.setattr(kubeconfig_module, "_SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.control.port))
    names = plane.add_nodes(1)
    assert node_names(None) == names


@pytest.mark.parametrize("expiry_known", [True, False])
def test_a_plugin_is_asked_again_when_its_token_expires_or_is_refused(plane, tmp_path, expiry_known):
    reply = tmp_path / "reply"
    answer(reply, token="stale", expirationTimestamp=format_time(time.time()) if expiry_known else None)

    async def story():
        async with connect(plane.control.write_kubeconfig("other", exec_plugin(reply))) as client:
            answer(reply, token=plane.control.token)
            await asyncio.sleep(1.1 if expiry_known else 0)
            await client.list(Node)
            return dict(client.requests)

    assert uvloop.run(story()) == {("GET", 200): 1} | ({} if expiry_known else {("GET", 401): 1})


def test_a_plugin_finishes_although_it_outlasts_each_request_that_waits_for_it(plane, tmp_path):
    reply = tmp_path / "reply"
    answer(reply, token="stale")
    slow = {
        "exec": {**exec_plugin(reply)["exec"], "command": "sh", "args": ["-c", f"sleep 0.3; cat {reply}"]}
    }

    async def story():
        async with connect(plane.control.write_kubeconfig("other", slow)) as client, asyncio.timeout(20):
            answer(reply, token=plane.control.token)
            while not client.requests["GET", 200]:
                with suppress(TimeoutError):
                    await asyncio.wait_for(client.list(Node), 0.2)

    uvloop.run(story())


def test_objects_are_written_listed_in_pages_and_watched(plane, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)
    names = plane.add_nodes(5)

    async def story():
        async with connect(plane.kubeconfig) as client:
            listed = await client.list(Node)
            assert [node.name for node in listed.objects] == names
            assert client.requests["GET", 200] == 3

            await client.create(Node.api, {"metadata": {"name": "new"}})
            await client.patch(Node.api, "new", {"metadata": {"labels": {"a": "1"}}})
            await client.apply(Node.api, {"metadata": {"name": "new", "labels": {"b": "2"}}})
            await client.delete(Node.api, "new")
            with pytest.raises(ApiError) as refusal:
                await client.get(Node.api, "new")
            assert (refusal.value.status, refusal.value.reason) == (404, "NotFound")

            history = []
            async for events, _ in client.watch(Node, listed.version):
                history += [("".join(seen.object.labels), seen.deleted) for seen in events]
                if len(history) == 4:
                    break
            assert history == [("", False), ("a", False), ("ab", False), ("ab", True)]

            assert await client.serves(Node.api)
            assert not await client.serves(Api("v1", "Rock", "rocks"))
            assert not await client.serves(Api("example.com/v1", "Rock", "rocks"))

    uvloop.run(story())
