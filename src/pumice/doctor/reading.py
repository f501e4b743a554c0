"""Reads that hold one page at a time, and that turn a refusal into a finding."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import msgspec

from pumice.api.meta import Api, Json, key_of
from pumice.doctor.findings import Finding, Severity
from pumice.kube.client import Client, path_of
from pumice.kube.errors import ApiError
from pumice.kube.pages import PAGE_SIZE, Page


@contextmanager
def checking(what: str, findings: list[Finding]) -> Iterator[None]:
    """A request that fails ends the block, and the other checks go on."""
    try:
        yield
    except (ApiError, msgspec.DecodeError) as error:
        refused = isinstance(error, ApiError) and error.status == 403
        fix = "Run this as a user who may read them." if refused else "Run this again."
        findings.append(Finding(Severity.UNCHECKED, "Unreadable", f"Could not check {what}: {error}", fix))


async def scan(client: Client, api: Api, namespace: str = "", **selectors: str) -> AsyncIterator[msgspec.Raw]:
    query = {"limit": str(PAGE_SIZE), **selectors}
    while True:
        reply = await client.send("GET", f"{path_of(api, namespace)}?{urlencode(query)}")
        page = msgspec.json.decode(reply, type=Page)
        for item in page.items or ():
            yield item
        query["continue"] = page.metadata.next_page
        if not query["continue"]:
            return


async def each(client: Client, api: Api, namespace: str = "", **selectors: str) -> AsyncIterator[Json]:
    async for item in scan(client, api, namespace, **selectors):
        yield msgspec.json.decode(item)


def at(document: Any, *path: str) -> list[Any]:
    """The values at a path that are not empty. It passes through lists, and fields of any type."""
    if isinstance(document, list):
        return [value for item in document for value in at(item, *path)]
    if not path:
        return [document] if document else []
    return at(document.get(path[0]), *path[1:]) if isinstance(document, dict) else []


def name_of(document: Json) -> str:
    return key_of(document["metadata"].get("namespace", ""), document["metadata"]["name"])
