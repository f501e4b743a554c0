"""Does for a copy of the cluster what Kubernetes does for a ResourceQuota's `status.used`."""

from contextlib import suppress

from pumice.api.kubernetes.pod import Pod
from pumice.api.kubernetes.quotas import ResourceQuota, quota_usage
from pumice.api.quantity import format_resources, parse_resources
from pumice.simulator.server import ApiServer, Stored


class QuotaCounter:
    def __init__(self, server: ApiServer) -> None:
        self._server = server
        pods = (stored.object for stored in server[Pod].values())
        self._counted = {pod.uid for pod in pods if isinstance(pod, Pod) and not pod.finished}

    def watch(self, stored: Stored, deleted: bool) -> None:
        if not isinstance(pod := stored.object, Pod):
            return
        if (counts := not (deleted or pod.finished)) == (pod.uid in self._counted):
            return
        self._counted ^= {pod.uid}
        for quota in [each.object for each in self._server[ResourceQuota].values()]:
            if isinstance(quota, ResourceQuota) and quota.namespace == pod.namespace and not quota.scoped:
                with suppress(ValueError):  # Kubernetes would have refused a pod with a bad quantity.
                    self._count(quota, pod, 1 if counts else -1)

    def _count(self, quota: ResourceQuota, pod: Pod, sign: int) -> None:
        used, usage = parse_resources(quota.status.used), quota_usage(pod.spec)
        after = {name: max(used.get(name, 0) + sign * usage.get(name, 0), 0) for name in quota.spec.hard}
        self._server.patch(ResourceQuota, quota.key, {"status": {"used": format_resources(after)}}, "status")
