"""Stands in for Kubernetes' controller of ResourceClaims."""

from collections import deque

from pumice.api.kubernetes.devices import ResourceClaim, ResourceClaimTemplate
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, key_of
from pumice.simulator.server import ApiServer, Stored


class ClaimKeeper:
    """Makes a pod's claims from their templates, and frees its claims when it ends."""

    def __init__(self, server: ApiServer) -> None:
        self._server = server
        self._changed: deque[tuple[Pod, bool]] = deque()

    def watch(self, stored: Stored, deleted: bool) -> None:
        if isinstance(pod := stored.object, Pod) and pod.spec.resource_claims:
            self._changed.append((pod, deleted or pod.finished))

    def settle(self) -> bool:
        """Whether it wrote anything."""
        before = self._server.version
        while self._changed:
            pod, ended = self._changed.popleft()
            if ended:
                self._free(pod)
            elif (stored := self._server[Pod].get(pod.key)) and stored.object is pod:
                self._make(pod, stored.document.get("status", {}).get("resourceClaimStatuses", []))
        return self._server.version != before

    def _make(self, pod: Pod, known: list[Json]) -> None:
        server, made = self._server, []
        owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid, "controller": True}
        for use in pod.spec.resource_claims:
            found = server[ResourceClaimTemplate].get(key_of(pod.namespace, use.resource_claim_template_name))
            if found and all(status["name"] != use.name for status in known):
                metadata = {"generateName": f"{pod.name}-{use.name}-", "namespace": pod.namespace}
                spec = found.document.get("spec", {}).get("spec", {})
                claim = server.create(
                    ResourceClaim, {"metadata": metadata | {"ownerReferences": [owner]}, "spec": spec}
                )
                made.append({"name": use.name, "resourceClaimName": claim.object.name})
        if made:
            server.patch(Pod, pod.key, {"status": {"resourceClaimStatuses": known + made}}, "status")

    def _free(self, pod: Pod) -> None:
        server = self._server
        for use in (*pod.spec.resource_claims, *pod.status.resource_claim_statuses):
            if not (
                claim := server[ResourceClaim].get(key := key_of(pod.namespace, use.resource_claim_name))
            ):
                continue
            consumers = claim.document.get("status", {}).get("reservedFor", [])
            if (staying := [each for each in consumers if each.get("uid") != pod.uid]) == consumers:
                continue
            status = {"reservedFor": staying} if staying else {"reservedFor": None, "allocation": None}
            server.patch(ResourceClaim, key, {"status": status}, "status")
            if not staying:
                server.patch(ResourceClaim, key, {"metadata": {"finalizers": None}})
