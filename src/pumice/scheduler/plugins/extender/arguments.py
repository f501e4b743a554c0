"""The `extender.*` arguments, and the verbs that they switch on."""

from enum import StrEnum
from urllib.parse import urlsplit

from msgspec import field

from pumice.api.times import parse_duration
from pumice.scheduler.protocols import Arguments


class Verb(StrEnum):
    OPEN = "onSessionOpen"
    CLOSE = "onSessionClose"
    PREDICATE = "predicate"
    PRIORITIZE = "prioritize"
    PREEMPTABLE = "preemptable"
    RECLAIMABLE = "reclaimable"
    OVERUSED = "queueOverused"
    ENQUEUEABLE = "jobEnqueueable"
    ENQUEUED = "jobEnqueued"
    READY = "jobReady"
    ALLOCATE = "allocateFunc"
    DEALLOCATE = "deallocateFunc"


SWITCH_OF = {
    Verb.PREDICATE: "enablePredicate",
    Verb.PRIORITIZE: "enableNodeOrder",
    Verb.PREEMPTABLE: "enablePreemptable",
    Verb.RECLAIMABLE: "enableReclaimable",
    Verb.OVERUSED: "enabledOverused",
    Verb.ENQUEUEABLE: "enableJobEnqueued",
    Verb.ENQUEUED: "enableJobEnqueued",
    Verb.READY: "enableJobReady",
}


class ExtenderArguments(Arguments, frozen=True):
    url_prefix: str = field(default="", name="extender.urlPrefix")
    http_timeout: str = field(default="1s", name="extender.httpTimeout")
    ignorable: bool = field(default=False, name="extender.ignorable")
    managed_resources: frozenset[str] = field(default=frozenset(), name="extender.managedResources")
    open: str | None = field(default=None, name="extender.onSessionOpenVerb")
    close: str | None = field(default=None, name="extender.onSessionCloseVerb")
    predicate: str | None = field(default=None, name="extender.predicateVerb")
    prioritize: str | None = field(default=None, name="extender.prioritizeVerb")
    preemptable: str | None = field(default=None, name="extender.preemptableVerb")
    reclaimable: str | None = field(default=None, name="extender.reclaimableVerb")
    overused: str | None = field(default=None, name="extender.queueOverusedVerb")
    enqueueable: str | None = field(default=None, name="extender.jobEnqueueableVerb")
    enqueued: str | None = field(default=None, name="extender.jobEnqueuedVerb")
    ready: str | None = field(default=None, name="extender.jobReadyVerb")
    allocate: str | None = field(default=None, name="extender.allocateFuncVerb")
    deallocate: str | None = field(default=None, name="extender.deallocateFuncVerb")

    def __post_init__(self) -> None:
        try:
            url = urlsplit(self.url_prefix.strip())
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("extender.urlPrefix must be a URL such as http://extender.example:8713")
        try:
            if self.timeout <= 0:
                raise ValueError("it must be above zero")
        except ValueError as error:
            raise ValueError(f"extender.httpTimeout: {error}") from None

    @property
    def timeout(self) -> float:
        return parse_duration(self.http_timeout.strip() or "1s")

    @property
    def address(self) -> str:
        """Without credentials or a path, since every user reads it on their pods."""
        return urlsplit(self.url_prefix.strip()).netloc.rpartition("@")[2]

    def url(self, verb: Verb) -> str | None:
        path = getattr(self, verb.name.lower())
        return f"{self.url_prefix.strip().rstrip('/')}/{path.lstrip('/')}" if path else None
