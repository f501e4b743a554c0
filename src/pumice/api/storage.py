"""Persistent volumes and their claims."""

from typing import ClassVar

from pumice.api.meta import Api, Object


class PersistentVolumeClaim(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
