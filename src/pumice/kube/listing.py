"""Whole objects, as JSON."""

from dataclasses import dataclass

from pumice.api.meta import Api, Json
from pumice.api.nesting import decode_json
from pumice.kube.client import Client, typed
from pumice.kube.errors import ApiError


@dataclass(frozen=True, slots=True)
class Fetched:
    items: list[Json]
    version: int


async def fetch(client: Client, api: Api, namespace: str = "", labels: str = "", fields: str = "") -> Fetched:
    """Whole objects, with the fields that Pumice does not read. `labels` and `fields` are selectors."""
    selectors = {"labelSelector": labels, "fieldSelector": fields}
    items, version = await client.items(api, lambda item: decode_json(item, Json), namespace, selectors)
    return Fetched([typed(api, each) for each in items], version)


async def find(client: Client, api: Api, name: str, namespace: str = "") -> Json | None:
    try:
        return await client.get(api, name, namespace)
    except ApiError as error:
        if error.status == 404:
            return None
        raise
