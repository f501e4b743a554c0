"""How a request fails."""

from pumice.api.errors import PumiceError


class ApiError(PumiceError):
    """A refusal from the API server, or, with status 0, no reply at all."""

    def __init__(self, status: int, reason: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        """The server's word for it, such as `AlreadyExists` or `Conflict`."""
        self.message = message
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        """The same request may well succeed later."""
        return self.status in (0, 408, 429) or self.status >= 500


class EvictionRefused(ApiError):
    """A 429 about one pod, as from a PodDisruptionBudget. It does not ask the client to slow down."""
