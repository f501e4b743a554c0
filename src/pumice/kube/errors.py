"""How a request fails."""

from pumice.api.errors import PumiceError
from pumice.api.meta import Struct


class _Cause(Struct, frozen=True):
    reason: str = ""


class _Details(Struct, frozen=True):
    causes: tuple[_Cause, ...] = ()
    retry_after_seconds: float | None = None


class Status(Struct, frozen=True):
    """The body of a refusal, or of a watch's ERROR event."""

    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details = _Details()

    @property
    def causes(self) -> tuple[str, ...]:
        return tuple(cause.reason for cause in self.details.causes)


class ApiError(PumiceError):
    """A refusal from the API server, or, with status 0, no reply at all."""

    def __init__(
        self,
        status: int,
        reason: str,
        message: str,
        retry_after: float | None = None,
        causes: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        """The server's word for it, such as `AlreadyExists` or `Conflict`."""
        self.message = message
        self.retry_after = retry_after
        self.causes = causes
        """Finer reasons, such as `DisruptionBudget`."""

    @property
    def transient(self) -> bool:
        """The same request may well succeed later."""
        return self.status in (0, 408, 429) or self.status >= 500


class EvictionRefused(ApiError):
    """A 429 about one pod, as from a PodDisruptionBudget. It does not ask the client to slow down."""
