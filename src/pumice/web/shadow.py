"""Reads where a shadow scheduler would have decided differently."""

from typing import Literal

import aiohttp
import msgspec
from yarl import URL

from pumice.api.errors import PumiceError
from pumice.api.meta import Json, Struct
from pumice.web.overview import capped

_TIMEOUT = aiohttp.ClientTimeout(total=5)


class _Difference(Struct, frozen=True, omit_defaults=False):
    kind: str
    namespace: str
    name: str
    queue: str = ""
    since: str = ""
    detail: str = ""


class _Report(Struct, frozen=True):
    version: Literal[1]
    totals: dict[str, int]
    differences: list[_Difference]
    count: int = 0
    problem: str = ""


def shadow_url(text: str) -> URL:
    """From the shadow's listen address, with or without `http://` and `/shadow`."""
    try:
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.host:
            return url if url.name == "shadow" else url / "shadow"
    except ValueError:
        pass
    raise PumiceError("--shadow is not an address like http://127.0.0.1:8080.")


async def read_shadow(url: URL) -> Json:
    try:
        async with aiohttp.request("GET", url, timeout=_TIMEOUT, allow_redirects=False) as reply:
            if reply.status != 200:
                return _failed(url, f"answered {reply.status}. Is it `pumice run --shadow`?")
            report = msgspec.json.decode(await reply.read(), type=_Report)
    except (aiohttp.ClientError, TimeoutError):
        return _failed(url, "does not answer.")
    except msgspec.DecodeError as error:
        return _failed(url, f"sent what this version cannot read: {error}")
    problems = [f"The shadow is not up to date. {report.problem}"] if report.problem else []
    panel = capped(msgspec.to_builtins(report.differences), problems)
    return panel | {"totals": report.totals, "count": max(report.count, panel["count"])}


def _failed(url: URL, what: str) -> Json:
    return capped([], [f"The shadow at {url.host}:{url.port} {what}"])
