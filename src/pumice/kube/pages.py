"""One consistent list, fetched a page at a time."""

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
    items: list[T] = []
    paging = {"limit": str(PAGE_SIZE)}
    while True:
        try:
            page = await get(urlencode({**selectors, **paging}))
        except ApiError as error:
            if error.status != 410 or "continue" not in paging:
                raise
            # The token has expired. Paging again might take as long, and never finish.
            items, paging = [], {}
            continue
        items += map(read, page.items or ())
        if not page.metadata.next_page:
            return items, int(page.metadata.resource_version)
        paging["continue"] = page.metadata.next_page
