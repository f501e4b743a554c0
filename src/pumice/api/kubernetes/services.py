"""Services and network policies. Pumice writes them for Job plugins, and does not watch them."""

from typing import ClassVar

from pumice.api.meta import Api, Object


class Service(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "Service", "services")


class NetworkPolicy(Object, frozen=True):
    api: ClassVar[Api] = Api("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
