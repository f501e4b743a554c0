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
    """The base URL. Required."""
    http_timeout: str = field(default="1s", name="extender.httpTimeout")
    """The limit for one whole call."""
    ignorable: bool = field(default=False, name="extender.ignorable")
    """Whether scheduling goes on when a call fails."""
    managed_resources: frozenset[str] = field(default=frozenset(), name="extender.managedResources")
    """If any are listed, verbs about a pod are called only if it requests or limits one."""
    open: str | None = field(default=None, name="extender.onSessionOpenVerb")
    """The path that hears a session open."""
    close: str | None = field(default=None, name="extender.onSessionCloseVerb")
    """The path that hears a session close."""
    predicate: str | None = field(default=None, name="extender.predicateVerb")
    """The path that says whether a pod may use a node."""
    prioritize: str | None = field(default=None, name="extender.prioritizeVerb")
    """The path that scores nodes."""
    preemptable: str | None = field(default=None, name="extender.preemptableVerb")
    """The path that says which pods may be preempted."""
    reclaimable: str | None = field(default=None, name="extender.reclaimableVerb")
    """The path that says which pods may be reclaimed."""
    overused: str | None = field(default=None, name="extender.queueOverusedVerb")
    """The path that says whether a queue may have no more."""
    enqueueable: str | None = field(default=None, name="extender.jobEnqueueableVerb")
    """The path that votes on admission."""
    enqueued: str | None = field(default=None, name="extender.jobEnqueuedVerb")
    """The path that hears of an admission."""
    ready: str | None = field(default=None, name="extender.jobReadyVerb")
    """The path that says whether a placed gang may start."""
    allocate: str | None = field(default=None, name="extender.allocateFuncVerb")
    """The path that hears of a placement."""
    deallocate: str | None = field(default=None, name="extender.deallocateFuncVerb")
    """The path that hears of a placement being undone."""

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
