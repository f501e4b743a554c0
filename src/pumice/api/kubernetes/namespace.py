"""Namespaces, of which only the metadata matters."""

from typing import ClassVar

from pumice.api.meta import Api, Object


class Namespace(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "Namespace", "namespaces", namespaced=False)
