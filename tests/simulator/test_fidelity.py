"""The same requests go to the real API server and to the simulator's, and get the same answers."""

import pytest

from pumice.api.kubernetes.pod import Pod
from pumice.api.volcano.scheduling import PodGroup, PriorityClass, Queue
from pumice.simulator import admission
from pumice.simulator.documents import kind_of
from pumice.simulator.server import ApiServer
from tests.support import manifests
from tests.support.plane import Refused

OTHER_UID = "11111111-1111-4111-8111-111111111111"


class Real:
    def __init__(self, plane):
        self._plane = plane
        self.namespace = plane.namespace
        self.create = plane.create

    def get(self, kind, name):
        return self._plane.get(kind.api.resource, name)

    def patch(self, kind, name, body, subresource="", strategic=False):
        how = "strategic" if strategic else "merge"
        return self._plane.patch(kind.api.resource, name, body, subresource=subresource, type=how)

    def delete(self, kind, name, grace=None):
        self._plane.delete(kind.api.resource, name, grace=grace)

    def bind(self, name, uid=""):
        binding = {"metadata": {"name": name, "uid": uid, "annotations": {"a": "b"}}, "target": {"name": "n"}}
        self._plane.request("POST", f"/api/v1/namespaces/{self.namespace}/pods/{name}/binding", binding)


class Simulated:
    namespace = "default"

    def __init__(self):
        self._server = ApiServer(0)

    def _key(self, kind, name):
        return f"default/{name}" if kind.api.namespaced else name

    def create(self, manifest):
        return self._server.create(kind_of(manifest), manifest).document

    def get(self, kind, name):
        return self.patch(kind, name, {})

    def patch(self, kind, name, body, subresource="", strategic=False):
        return self._server.patch(kind, self._key(kind, name), body, subresource, strategic).document

    def delete(self, kind, name, grace=None):
        self._server.delete(kind, self._key(kind, name), grace=grace)

    def bind(self, name, uid=""):
        self._server.bind(self._key(Pod, name), "n", uid, {"a": "b"})


@pytest.fixture(params=["real", "simulated"])
def api(request):
    if request.param == "simulated":
        return Simulated()
    plane = request.getfixturevalue("plane")
    plane.use_crds("pumice")
    return Real(plane)


def status_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except (Refused, admission.Refused) as refusal:
        return refusal.status
    return 200


def add_pod(api, name, **options):
    return api.create(manifests.pod(name, namespace=api.namespace, **options))


def conditions(pod):
    return {found["type"]: (found["status"], found.get("reason")) for found in pod["status"]["conditions"]}


def test_a_new_pod_gets_its_defaults(api):
    api.create(manifests.priority_class("urgent", 900))
    main = {
        "name": "m",
        "image": "i",
        "resources": {"limits": {"cpu": "2"}},
        "ports": [{"containerPort": 80}],
    }
    pod = add_pod(api, "a", containers=[main], hostNetwork=True, priorityClassName="urgent")
    [container] = pod["spec"]["containers"]
    assert (pod["status"]["phase"], pod["spec"]["priority"]) == ("Pending", 900)
    assert (container["resources"]["requests"], container["ports"][0]["hostPort"]) == ({"cpu": "2"}, 80)
    assert api.get(PriorityClass, "system-node-critical")["value"] == 2_000_001_000
    assert status_of(add_pod, api, "b", priorityClassName="missing") == 403
    assert status_of(add_pod, api, "a") == 409


def test_a_pod_is_bound_once_and_then_deleted_gracefully(api):
    add_pod(api, "a")
    for type in ("PodScheduled", "Other"):
        condition = {"type": type, "status": "False", "reason": "Waiting"}
        api.patch(Pod, "a", {"status": {"conditions": [condition]}}, "status", strategic=True)
    assert [status_of(api.bind, "a", uid) for uid in (OTHER_UID, "", "")] == [409, 200, 409]
    pod = api.get(Pod, "a")
    assert (pod["spec"]["nodeName"], pod["metadata"]["annotations"]) == ("n", {"a": "b"})
    assert conditions(pod) == {"PodScheduled": ("True", None), "Other": ("False", "Waiting")}

    api.delete(Pod, "a")
    assert api.get(Pod, "a")["metadata"]["deletionGracePeriodSeconds"] == 30
    api.delete(Pod, "a", grace=0)
    assert status_of(api.bind, "a") == 404


def test_gated_and_terminating_pods_are_not_bound(api):
    gated = add_pod(api, "gated", schedulingGates=[{"name": "example.com/wait"}])
    assert conditions(gated) == {"PodScheduled": ("False", "SchedulingGated")}
    add_pod(api, "leaving")
    api.patch(Pod, "leaving", {"metadata": {"finalizers": ["example.com/keep"]}})
    api.delete(Pod, "leaving")
    assert [status_of(api.bind, name) for name in ("gated", "leaving")] == [409, 409]
    api.patch(Pod, "leaving", {"metadata": {"finalizers": None}})
    assert status_of(api.get, Pod, "leaving") == 404


def test_unbound_and_finished_pods_are_deleted_at_once(api):
    add_pod(api, "unbound")
    add_pod(api, "finished", node="n")
    api.patch(Pod, "finished", {"status": {"phase": "Succeeded"}}, "status")
    for name in ("unbound", "finished"):
        api.delete(Pod, name)
        assert status_of(api.get, Pod, name) == 404


def test_a_queue_has_a_status_subresource_and_a_pod_group_has_none(api):
    change = {"spec": {"weight": 2}, "status": {"state": "Closed"}}
    assert "status" not in api.create({**manifests.queue("fidelity"), "status": {"state": "Open"}})
    queue = api.patch(Queue, "fidelity", change, "status")
    assert (queue["spec"]["weight"], queue["status"]["state"]) == (1, "Closed")
    queue = api.patch(Queue, "fidelity", {**change, "status": {"state": "Open"}})
    assert (queue["spec"]["weight"], queue["status"]["state"]) == (2, "Closed")
    assert queue["metadata"]["generation"] == 2
    api.delete(Queue, "fidelity")

    api.create(manifests.pod_group("g", 1, namespace=api.namespace))
    running = {"status": {"phase": "Running"}}
    assert status_of(api.patch, PodGroup, "g", running, "status") == 404
    assert status_of(api.patch, PodGroup, "g", running, strategic=True) == 415
    assert api.patch(PodGroup, "g", running)["status"] == running["status"]


def test_a_patch_is_held_to_its_preconditions(api):
    version = add_pod(api, "a")["metadata"]["resourceVersion"]
    api.create(manifests.pod_group("g", 1, namespace=api.namespace))
    api.create(manifests.queue("guarded"))
    guarded = {"metadata": {"resourceVersion": version, "labels": {"a": "b"}}}
    changed = api.patch(Pod, "a", guarded)
    assert status_of(api.patch, Pod, "a", guarded) == 409
    assert api.patch(Pod, "a", {"metadata": {"labels": {"a": "b"}}}) == changed

    namesake = {"metadata": {"uid": OTHER_UID}}
    targets = [(Pod, "a", ""), (Pod, "a", "status"), (PodGroup, "g", "")]
    assert [status_of(api.patch, kind, name, namesake, sub) for kind, name, sub in targets] == [422] * 3
    # Here the UID goes unchecked, and only the version keeps a write off a namesake.
    assert status_of(api.patch, Queue, "guarded", namesake, "status") == 200
    assert status_of(api.patch, Queue, "guarded", guarded, "status") == 409
    api.delete(Queue, "guarded")
