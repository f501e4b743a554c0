"""Lists of whole objects, as JSON."""

from dataclasses import dataclass
from urllib.parse import urlencode

import msgspec

from pumice.api.errors import PumiceError
from pumice.api.meta import Api, Json
from pumice.kube.client import Client, path_of


@dataclass(frozen=True, slots=True)
class Fetched:
    items: list[Json]
    version: int


async def fetch(client: Client, api: Api, namespace: str = "", labels: str = "", fields: str = "") -> Fetched:
    """Whole objects, with the fields that Pumice does not read. `labels` and `fields` are selectors."""
    query = {"limit": "500", "labelSelector": labels, "fieldSelector": fields}
    items: list[Json] = []
    while True:
        reply = await client.send("GET", f"{path_of(api, namespace)}?{urlencode(query)}")
        try:
            page = msgspec.json.decode(reply)
            items += ({"apiVersion": api.api_version, "kind": api.kind, **each} for each in page["items"])
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return Fetched(items, int(page["metadata"]["resourceVersion"]))
        except (ValueError, LookupError, TypeError):
            raise PumiceError(f"{client.server} does not answer like a Kubernetes API server.") from None
