"""Reads a cluster into a snapshot, with the configuration that its scheduler has published."""

import asyncio
import math
import time

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.node import Node
from pumice.api.kubernetes.pod import Pod
from pumice.api.meta import Json, Kind
from pumice.api.nesting import shallow
from pumice.api.volcano.cronjob import CronJob
from pumice.api.volcano.scheduling import Queue
from pumice.core import Options, build_core
from pumice.diagnosis.whatif import CannotKnow, Snapshot
from pumice.inputs.published import options_of
from pumice.kube.client import Client
from pumice.kube.errors import ApiError
from pumice.kube.listing import fetch


async def read_snapshot(client: Client, most_objects: float = math.inf) -> Snapshot:
    """Raises `CannotKnow`."""
    queues = await _documents(client, Queue)
    root = next((queue for queue in queues if queue["metadata"]["name"] == keys.ROOT_QUEUE), None)
    options = published_options((root["metadata"].get("annotations") or {}) if root else {})
    # A what-if is about the work that is there, so no CronJob adds to it.
    kinds = [kind for kind in build_core(options)[0].kinds if kind not in (Queue, CronJob)]
    documents = queues
    for listed in await asyncio.gather(*(_documents(client, k) for k in kinds), return_exceptions=True):
        if isinstance(listed, BaseException):
            raise listed
        documents += listed
    if len(documents) > most_objects:
        raise CannotKnow(f"the cluster has over {most_objects} objects; `pumice why` reads any number")
    return Snapshot(documents, options, time.time())


def published_options(annotations: dict[str, str]) -> Options:
    """From the root Queue's annotations."""
    if not (text := annotations.get(keys.CONFIGURATION)):
        raise CannotKnow("no scheduler has published its configuration on the root Queue")
    try:
        return options_of(text)
    except PumiceError as error:
        raise CannotKnow(str(error)) from None


async def _documents(client: Client, kind: Kind) -> list[Json]:
    try:
        if kind.api.optional and not await client.serves(kind.api):
            return []
        documents = (await fetch(client, kind.api)).items
    except ApiError as error:
        if error.status == 403:
            raise CannotKnow(f"you may not list {kind.api.resource} across the cluster") from None
        raise CannotKnow(f"{kind.api.resource} could not be listed: {error}") from None
    for document in documents:
        document["metadata"].pop("managedFields", None)
    # Pods and nodes are many, and have no field that a tenant can nest at will.
    return documents if kind in (Pod, Node) else [shallow(document) for document in documents]
