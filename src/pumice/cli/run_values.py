"""Reads the values of `pumice run`'s flags. Slow to import, so the command imports it only when it runs."""

import math
from contextlib import ExitStack
from pathlib import Path

from pumice.api.errors import PumiceError
from pumice.api.kubernetes.names import is_subdomain
from pumice.api.times import parse_duration
from pumice.core import COMPONENTS
from pumice.live.election import LEASES, Terms
from pumice.live.endpoints import Listener, listen, load_tls
from pumice.live.writing.rate_limit import RateLimit

_CONTROLLERS = (
    "cronjob-controller",
    "gc-controller",
    "hyperNode-controller",
    "job-controller",
    "jobflow-controller",
    "jobtemplate-controller",
    "pg-controller",
    "queue-controller",
)
_MISSING_CONTROLLERS = (
    "colocation-config-controller",
    "sharding-controller",
)


def split(values: list[str], flag: str) -> tuple[str, ...]:
    names = (name.strip() for value in values for name in value.split(","))
    if found := tuple(dict.fromkeys(name for name in names if name)):
        return found
    raise PumiceError(f"{flag} needs at least one name.")


def duration(value: str, flag: str) -> float:
    try:
        seconds = parse_duration(value.strip())
    except ValueError as error:
        raise PumiceError(f"{flag}: {error}.") from None
    if seconds < 0.01:
        raise PumiceError(f"{flag} must be at least 10ms, not {value}.")
    return seconds


def object_name(value: str, flag: str) -> str:
    if not is_subdomain(value):
        raise PumiceError(f"{flag} must be a name of lower-case letters, digits and dashes, not {value!r}.")
    return value


def components(value: str) -> tuple[str, ...]:
    chosen = split([value], "--components")
    if unknown := [name for name in chosen if name not in COMPONENTS]:
        raise PumiceError(f"--components has no {unknown[0]!r}. Choose from {', '.join(COMPONENTS)}.")
    return chosen


def controllers_off(values: list[str]) -> frozenset[str]:
    """As in Volcano, the first mention of a controller decides, and `*` decides for those with none."""
    items = split([value or "*" for value in values], "--controllers")
    on: dict[str, bool] = {}
    for item in items:
        if item == "*":
            continue
        name = item[1:] if item[0] in "+-" else item
        if name not in _CONTROLLERS + _MISSING_CONTROLLERS:
            raise PumiceError(f"--controllers has no {name!r}. Choose from {', '.join(_CONTROLLERS)}.")
        if on.setdefault(name, item[0] != "-") and name in _MISSING_CONTROLLERS:
            raise PumiceError(f"--controllers={item} is not supported: Pumice has no such controller.")
    off = frozenset(name for name in _CONTROLLERS if not on.get(name, "*" in items))
    if ("gc-controller" in off) != ("job-controller" in off):
        raise PumiceError("--controllers must have both or neither of job-controller and gc-controller.")
    return off


def node_selector(values: list[str]) -> frozenset[tuple[str, str]]:
    labels = set()
    for item in filter(None, (part.strip() for value in values for part in value.split(","))):
        key, _, value = map(str.strip, item.partition(":"))
        if not (key and value):
            raise PumiceError(f"--node-selector must be like KEY:VALUE, not {item!r}.")
        labels.add((key, value))
    return frozenset(labels)


def terms(chosen: tuple[str, ...], name: str, namespace: str, times: tuple[str, str, str]) -> Terms:
    """`name` replaces the scheduler's Lease, or in a process without the scheduler the controllers'."""
    leases = {component: LEASES[component] for component in COMPONENTS if component in chosen}
    if name:
        leases[next(iter(leases))] = object_name(name, "--leader-elect-resource-name")
    flags = [f"--leader-elect-{flag}" for flag in ("lease-duration", "renew-deadline", "retry-period")]
    lease, renew, retry = map(duration, times, flags)
    if not lease > renew > retry:
        given = [f"{flag} ({time})" for flag, time in zip(flags, times, strict=True)]
        raise PumiceError(f"{given[0]} must be longer than {given[1]}, and that longer than {given[2]}.")
    namespace = object_name(namespace, "--leader-elect-resource-namespace")
    return Terms(tuple(leases.values()), namespace, lease, renew, retry)


def rate_limit(qps: float, burst: int) -> RateLimit | None:
    if not math.isfinite(qps) or burst < 0:
        raise PumiceError("--kube-api-qps must be a number, and --kube-api-burst must not be negative.")
    return RateLimit(qps, burst or math.ceil(qps)) if qps > 0 else None


def listeners(
    stack: ExitStack, address: str, health: str | None, certificate: Path | None, key: Path | None
) -> list[Listener]:
    """As in Volcano, TLS is for the health address if there is one, and metrics stay plain."""
    if bool(certificate) != bool(key):
        raise PumiceError("--tls-cert-file and --tls-private-key-file go together.")
    tls = load_tls(certificate, key) if certificate and key else None
    main = stack.enter_context(listen(address))
    if health is None:
        return [Listener(main, tls)]
    return [Listener(main), Listener(stack.enter_context(listen(health, "--healthz-address")), tls)]
