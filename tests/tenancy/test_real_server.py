"""A tenant on the real API server, by impersonation."""

import json
from contextlib import closing

import pytest

from pumice.api import keys
from pumice.api.volcano import cards
from tests.support import manifests
from tests.support.plane import Refused, eventually

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def tenant(plane):
    """Writes as a user who may write the workloads of one namespace, and gives any refusal."""
    plane.use_crds("pumice")
    groups = ["", "batch.volcano.sh", "scheduling.volcano.sh", "bus.volcano.sh"]
    rule = {"apiGroups": groups, "resources": ["pods", "jobs", "podgroups", "commands"], "verbs": ["*"]}
    named = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "tenant"}}
    plane.create(named | {"kind": "Role", "rules": [rule]})
    role, user = {"apiGroup": RBAC, "kind": "Role", "name": "tenant"}, {"kind": "User", "name": "mallory"}
    plane.create(named | {"kind": "RoleBinding", "roleRef": role, "subjects": [user]})

    def write(manifest, patch=None, query=""):
        path = plane._collection_of(manifest)
        method, kind = ("PATCH", "merge-patch+json") if patch else ("POST", "json")
        headers = {
            "Authorization": f"Bearer {plane.control.token}",
            "Impersonate-User": "mallory",
            "Content-Type": f"application/{kind}",
        }
        path += f"/{manifest['metadata']['name']}" if patch else ""
        with closing(plane.control.connect()) as connection:
            connection.request(method, path + query, json.dumps(patch or manifest), headers)
            response = connection.getresponse()
            return json.load(response)["message"] if response.status >= 400 else ""

    return write


def notes(annotations):
    return {"metadata": {"annotations": annotations}}


def test_the_policies_refuse_a_tenants_forgeries_and_nothing_else(plane, tenant):
    here = {"namespace": plane.namespace}
    group = manifests.pod_group("group", 1, **here)
    eventually(lambda: not tenant(group | {"status": {"phase": "Pending"}}))
    admitted = {"status": {"phase": "Inqueue"}}
    assert "records admission" in tenant(manifests.pod_group("early", 1, **here) | admitted)
    assert "records admission" in tenant(group, admitted)
    ran = {"status": {"conditions": [{"type": "Scheduled", "status": "True"}]}}
    assert "records admission" in tenant(group, ran)
    for status in (admitted, ran):
        plane.patch("podgroup", "group", status)
    assert not tenant(group, {"spec": {"minMember": 2}})

    pod = manifests.pod("pod", node="node-0", group="group", **here)
    assert not tenant(pod)
    for key in (keys.BACKFILLED, keys.RESERVATION_ALLOCATED, cards.ASSIGNED, cards.GPU_INDEX):
        assert key in tenant(manifests.pod("born", node="node-0", annotations={key: "x"}, **here))
        plane.patch("pod", "pod", notes({key: "true"}))
        assert key in tenant(pod, notes({key: "forged"}))
        assert key in tenant(pod, notes({key: None}))
    assert keys.GROUP_NAME in tenant(pod, notes({keys.GROUP_NAME: None}))
    assert not tenant(pod, notes({"note": "mine"}))
    bare = manifests.pod("bare", node="node-0", **here)
    assert not tenant(bare)
    assert not tenant(bare, {"metadata": {"labels": {"a": "b"}}})
    assert not tenant(manifests.pod("copied", annotations={cards.ASSIGNED: "x"}, **here))

    def command(name, target, action):
        target = {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": "default", "uid": "1"}
        made = {
            "apiVersion": "bus.volcano.sh/v1alpha1",
            "kind": "Command",
            "metadata": {"name": name, **here},
        }
        return made | {"action": action, "target": target}

    close = command("close", manifests.queue("default"), "CloseQueue")
    abort = command("abort", manifests.job("job", []), "AbortJob")
    assert "right to update or patch that Queue" in tenant(close)
    assert not tenant(abort)
    assert "right to update or patch that Queue" in tenant(abort, {"target": close["target"]})
    plane.create(close)
    assert "right to update or patch that Queue" in tenant(close, {"action": "OpenQueue"})
    assert not tenant(close, notes({"note": "mine"}))


def test_a_deeply_nested_job_stops_neither_the_first_list_nor_the_watch(plane):
    plane.use_crds("pumice")
    plane.add_nodes(1)

    def submit(name, depth):
        job = manifests.job(name, [manifests.task(junk="JUNK")], namespace=plane.namespace)
        headers = {"Authorization": f"Bearer {plane.control.token}", "Content-Type": "application/json"}
        body = json.dumps(job).replace('"JUNK"', "[" * depth + "]" * depth)
        with closing(plane.control.connect()) as connection:
            connection.request("POST", plane._collection_of(job), body, headers)
            assert connection.getresponse().status == 201

    def bound(name):
        return plane.get("pod", f"{name}-worker-0")["spec"].get("nodeName")

    try:
        submit("listed", 2000)
        plane.run_pumice()
        eventually(lambda: bound("listed"), 60)
        submit("watched", 6000)
        submit("healthy", 1)
        eventually(lambda: bound("watched") and bound("healthy"))
    finally:
        # This test's own JSON parser could not list them.
        plane.kubectl("delete", "vcjob", "--all", "--wait=false", "--namespace", plane.namespace)


def test_only_pumice_itself_skips_the_rules_for_editing_a_job(plane, tenant):
    job = manifests.job("train", [manifests.task("worker", 2)], namespace=plane.namespace)
    eventually(lambda: not tenant(job))
    edit, path = {"spec": {"queue": "other"}}, f"{plane._collection_of(job)}/train"
    assert "may not change" in tenant(job, edit, f"?fieldManager={keys.FIELD_MANAGER}")
    with pytest.raises(Refused, match="may not change"):
        plane.patch("vcjob", "train", edit)
    own = {"content_type": "application/merge-patch+json", "fieldManager": keys.FIELD_MANAGER}
    assert plane.request("PATCH", path, edit, **own)["spec"]["queue"] == "other"
