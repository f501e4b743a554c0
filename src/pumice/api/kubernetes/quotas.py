"""ResourceQuotas, and how they count pods."""

from typing import ClassVar

from pumice.api.kubernetes.pod import PodSpec
from pumice.api.kubernetes.requests import pod_limits, pod_requests
from pumice.api.meta import Api, Json, Object, Struct
from pumice.api.quantity import ResourceList, Resources

_LIMITED = ("cpu", "memory", "ephemeral-storage")


class QuotaSpec(Struct, frozen=True):
    hard: ResourceList = {}
    scopes: tuple[str, ...] = ()
    scope_selector: Json = {}


class QuotaStatus(Struct, frozen=True):
    used: ResourceList = {}


class ResourceQuota(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "ResourceQuota", "resourcequotas")
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()

    @property
    def scoped(self) -> bool:
        """It counts only some of the namespace's pods."""
        return bool(self.spec.scopes or self.spec.scope_selector.get("matchExpressions"))


def quota_usage(spec: PodSpec) -> Resources:
    """One pod under every name that a ResourceQuota may count it by, which is how `minResources` is spelt."""
    requests = pod_requests(spec)
    return {
        "pods": 1,
        "count/pods": 1,
        **requests,
        **{f"requests.{name}": amount for name, amount in requests.items()},
        **{f"limits.{name}": amount for name, amount in pod_limits(spec).items() if name in _LIMITED},
    }
