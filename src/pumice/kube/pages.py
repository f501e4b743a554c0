"""One consistent list, fetched a page at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from pumice.api.meta import Struct
from pumice.kube.errors import ApiError

T = TypeVar("T")

PAGE_SIZE = 500


class _ListMeta(Struct, frozen=True):
    resource_version: str = "0"
    next_page: str = msgspec.field(default="", name="continue")


class Page(Struct, frozen=True):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


async def collect(
    get: Callable[[str], Awaitable[Page]], selectors: Mapping[str, str], read: Callable[[msgspec.Raw], T]
) -> tuple[list[T], int]:
    """The items, and the version that they are of. `get` takes a query string."""

    def ask(**paging: str) -> asyncio.Future[Page]:
        return asyncio.ensure_future(get(urlencode({**selectors, **paging})))

    items: list[T] = []
    coming, continued = ask(limit=str(PAGE_SIZE)), False
    try:
        while True:
            try:
                page = await coming
            except ApiError as error:
                if error.status != 410 or not continued:
                    raise
                # The token has expired. Paging again might take as long, and never finish.
                items, coming, continued = [], ask(), False
                continue
            if token := page.metadata.next_page:
                coming, continued = ask(**{"limit": str(PAGE_SIZE), "continue": token}), True
                await asyncio.sleep(0)  # The request leaves, and the server works while this page is read.
            items += map(read, page.items or ())
            if not token:
                return items, int(page.metadata.resource_version)
    finally:
        coming.cancel()
