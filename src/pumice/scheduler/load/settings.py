"""The configuration's top-level `metrics`: where measured load comes from."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

import msgspec

from pumice.api.errors import hint
from pumice.api.times import positive_duration

_FLAT_SWITCH = "tls.insecureSkipVerify"
_SHORTEST_INTERVAL = 1.0


class Source(StrEnum):
    METRICS_API = "the resource metrics API"
    ADAPTOR = "the custom metrics API"
    PROMETHEUS = "Prometheus"


_TYPES = {"prometheus": Source.PROMETHEUS, "prometheus_adaptor": Source.ADAPTOR}


@dataclass(frozen=True, slots=True)
class MetricsSettings:
    source: Source = Source.METRICS_API
    address: str = field(default="", repr=False)
    """It may hold credentials."""
    interval: float = 30.0
    verify_tls: bool = True

    @property
    def name(self) -> str:
        """Safe to log."""
        if self.source is Source.PROMETHEUS:
            return f"{self.source} at {urlsplit(self.address).netloc.rpartition('@')[2]}"
        return self.source


class _Tls(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    insecure_skip_verify: bool = False


class _Block(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    type: str | None = None
    address: str | None = None
    interval: str | None = None
    tls: _Tls | None = None
    # Volcano's code reads this spelling, and its manual shows the other.
    insecure: bool = msgspec.field(default=False, name=_FLAT_SWITCH)


def metrics_settings(block: dict[str, Any]) -> MetricsSettings:
    """Raises a ValueError, which never quotes the address."""
    # Volcano's example has Elasticsearch's settings beside `type: prometheus`.
    block = {key: value for key, value in block.items() if key.partition(".")[0] != "elasticsearch"}
    given = msgspec.convert(block, _Block, strict=False)
    address = (given.address or "").strip()
    source = _source(given.type or ("prometheus" if address else ""))
    if source is Source.PROMETHEUS and not _is_address(address):
        raise ValueError(
            "address must be a URL such as http://prometheus.monitoring:9090, without a query, "
            "and with any / ? # or @ in a password percent-encoded"
        )
    interval = positive_duration((given.interval or "30s").strip())
    if interval is None or interval < _SHORTEST_INTERVAL:
        raise ValueError("interval must be a duration of 1s or more, such as 30s")
    insecure = given.insecure or bool(given.tls and given.tls.insecure_skip_verify)
    return MetricsSettings(source, address.rstrip("/"), interval, not insecure)


def _source(type: str) -> Source:
    if type == "elasticsearch":
        raise ValueError('type "elasticsearch" is not supported by Pumice; use ' + " or ".join(_TYPES))
    if type and type not in _TYPES:
        raise ValueError(f'unknown type "{type}"{hint(type, _TYPES) or "; there are " + ", ".join(_TYPES)}')
    return _TYPES.get(type, Source.METRICS_API)


def _is_address(address: str) -> bool:
    try:
        url = urlsplit(address)
        # After a bare slash in a password, the part before it would pass for the host and be logged.
        stray = "?" in address or "#" in address or "@" in url.path
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and not stray
    except ValueError:
        return False
