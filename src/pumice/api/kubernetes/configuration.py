"""ConfigMaps and Secrets. Pumice writes them for Job plugins, and does not watch them."""

from base64 import b64encode
from typing import ClassVar

from pumice.api.meta import Api, Json, Object

MOST_DATA = 1 << 20
"""How many bytes the API server lets either kind hold."""


class ConfigMap(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "ConfigMap", "configmaps")
    data: dict[str, str] = {}


class Secret(Object, frozen=True):
    api: ClassVar[Api] = Api("v1", "Secret", "secrets")


def secret_data(files: dict[str, str]) -> dict[str, str]:
    return {name: b64encode(text.encode()).decode() for name, text in files.items()}


def with_ssh_keys(secret: Json, private: str, public: str) -> Json:
    files = {"id_rsa": private, "id_rsa.pub": public, "authorized_keys": public}
    return secret | {"data": secret["data"] | secret_data(files)}
