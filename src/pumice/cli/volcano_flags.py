"""Volcano's command lines: Go's spellings of flags, and the flags that set nothing in Pumice."""

from collections import deque
from collections.abc import Collection
from typing import Any, NamedTuple

from typer.core import TyperCommand

from pumice.api.errors import PumiceError

_TRUE, _FALSE = ("true", "t", "1"), ("false", "f", "0")

IGNORED = {
    "Pumice logs to standard error, in its own format": (
        "add-dir-header alsologtostderr alsologtostderrthreshold legacy-stderr-threshold-behavior "
        "log-backtrace-at log-file-max-size log-flush-frequency logtostderr one-output skip-headers "
        "skip-log-headers stderrthreshold vmodule"
    ),
    "Pumice has no pools of workers": (
        "gate-removal-worker-num node-worker-threads worker-threads worker-threads-for-cronjob "
        "worker-threads-for-gc worker-threads-for-podgroup worker-threads-for-queue"
    ),
    "Pumice considers every node": (
        "minimum-feasible-nodes minimum-percentage-nodes-to-find percentage-nodes-to-find"
    ),
    "Pumice waits for complete lists, then acts on changes": "resource-sync-timeout resync-period",
    "Pumice retries until it succeeds": "max-requeue-num",
    "Pumice always serves /metrics": "enable-metrics",
    "Pumice is not a Go program": "enable-pprof",
    "`pumice why` tells what the scheduler sees": "cache-dump-dir cache-dumper",
    "a bad configuration never falls back to the default": "disable-default-scheduler-config",
    "the endpoints ask for no client certificate": "ca-cert-file",
    "Pumice runs no sharding controller": (
        "enable-node-event-trigger scheduler-configs scheduler-sharding-name shard-sync-period "
        "sharding-configmap sharding-configmap-namespace"
    ),
}
"""Flags without meaning here, by the reason."""


class Fixed(NamedTuple):
    value: str
    because: str


FIXED = {
    "csi-storage": Fixed("true", "Pumice always heeds the storage capacity that a CSI driver reports"),
    "ignored-provisioners": Fixed("", "Pumice counts the volumes of every provisioner"),
    "leader-elect-resource-lock": Fixed("leases", "Pumice elects only on Leases"),
    "log-dir": Fixed("", "Pumice logs only to standard error"),
    "log-file": Fixed("", "Pumice logs only to standard error"),
    "plugins-dir": Fixed("", "Pumice cannot load Go plugins"),
    "scheduler-sharding-mode": Fixed("none", "Pumice has no node sharding"),
}
"""Flags for which any other value asks for what Pumice lacks."""

BOOLEANS = frozenset({
    "add-dir-header", "alsologtostderr", "cache-dumper", "csi-storage", "disable-default-scheduler-config",
    "enable-healthz", "enable-metrics", "enable-node-event-trigger", "enable-pprof",
    "inherit-owner-annotations", "leader-elect", "legacy-stderr-threshold-behavior", "logtostderr",
    "one-output", "priority-class", "shadow", "skip-headers", "skip-log-headers",
})  # fmt: skip

FEATURE_GATES = {
    "CSIStorage": True,
    "CronVolcanoJobSupport": True,
    "DynamicResourceAllocation": True,
    "PodDisruptionBudgetsSupport": True,
    "PriorityClass": True,
    "QueueCommandSync": True,
    "ResourceTopology": False,
    "SchedulingGatesQueueAdmission": True,
    "VolcanoJobSupport": True,
    "WorkLoadSupport": True,
}
"""Pumice has no gates. It behaves as if they were set like this."""
_CRON_GATE = "CronVolcanoJobSupport"
"""The exception: false leaves out the cronjob-controller."""

_FILES = ("kubeconfig", "scheduler-conf", "descheduler-conf", "tls-cert-file", "tls-private-key-file")
"""Empty means none, as templates write it. Typer would read the current folder."""

_REASONS = {name: reason for reason, names in IGNORED.items() for name in names.split()}


class GoCommand(TyperCommand):
    """Leaves in `ctx.meta["ignored"]` one line to log for each flag without meaning."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = {name.lstrip("-") for option in self.params for name in option.opts if name.startswith("--")}
        args, ctx.meta["ignored"] = translate(args, own)
        return super().parse_args(ctx, args)


def translate(arguments: list[str], own: Collection[str]) -> tuple[list[str], list[str]]:
    """The arguments for Typer, and what to log about the rest."""
    kept, ignored, rest = [], {}, deque(arguments)
    cron_jobs = True
    while rest:
        argument = rest.popleft()
        flag, equals, value = argument.partition("=")
        name = flag.lstrip("-").replace("_", "-") if flag.startswith("-") else ""
        if not (name in own or name in _REASONS or name in FIXED or name == "feature-gates"):
            # Volcano's chart passes this redirection as an argument, with no shell to read it.
            kept += [] if argument == "2>&1" else [argument]
            continue
        if name == "version":
            kept += ["--version"] if not equals or boolean(value, "--version") else []
            continue
        if not equals:
            value = _next_value(name, rest)
        if name in BOOLEANS:
            value = str(boolean(value, f"--{name}")).lower()
        if name in _FILES and not value:
            continue
        if name in own:
            kept.append(f"--{name}={value}")
        elif name in _REASONS:
            ignored[name] = f"--{name} has no effect: {_REASONS[name]}"
        elif name == "feature-gates":
            cron_jobs = _read_gates(value).get(_CRON_GATE, cron_jobs)
        elif value != FIXED[name].value:
            raise PumiceError(f"--{name}={value} is not supported: {FIXED[name].because}.")
    if not cron_jobs:
        chosen = any(argument.startswith("--controllers=") for argument in kept)
        kept.insert(0, "--controllers=-cronjob-controller" + ("" if chosen else ",*"))
    return kept, list(ignored.values())


def boolean(value: str, flag: str) -> bool:
    if value.lower() not in _TRUE + _FALSE:
        raise PumiceError(f"{flag} must be true or false, not {value!r}.")
    return value.lower() in _TRUE


def _next_value(name: str, rest: deque[str]) -> str:
    if name in BOOLEANS and not (rest and rest[0].lower() in _TRUE + _FALSE):
        return "true"
    if not rest:
        raise PumiceError(f"--{name} needs a value.")
    return rest.popleft()


def _read_gates(gates: str) -> dict[str, bool]:
    read = {}
    for gate in filter(None, map(str.strip, gates.split(","))):
        name, _, value = map(str.strip, gate.partition("="))
        if name not in FEATURE_GATES:
            raise PumiceError(f"--feature-gates has no {name!r}. Pumice knows {', '.join(FEATURE_GATES)}.")
        read[name] = boolean(value, f"--feature-gates: {name}")
        if read[name] != FEATURE_GATES[name] and name != _CRON_GATE:
            state = "always on" if FEATURE_GATES[name] else "missing"
            raise PumiceError(f"--feature-gates={gate} is not supported: in Pumice that feature is {state}.")
    return read
