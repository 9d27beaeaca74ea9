"""The failures that a user can act on."""


class EnwalkError(Exception):
    """A failure whose message is one sentence that names its cause."""


class UsageError(EnwalkError):
    """A parameter is missing or out of range."""


class Unavailable(EnwalkError):
    """A server is down or busy, so the same call may succeed later."""


class RateLimited(Unavailable):
    """A limit on the rate of calls has been reached."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class HttpError(EnwalkError):
    """A server answered a request with an error, whose HTTP status is `status`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TransientHttpError(HttpError, Unavailable):
    """A server answered with an error that may pass."""


class TransactionTooLarge(EnwalkError):
    """The server has not the memory or the time for one transaction, so a smaller one may succeed."""


class DiskFull(EnwalkError):
    """What was being written is undone, and all before it stands."""


def require(holds: bool, name: str, allowed: str, value: object) -> None:
    """Refuse a parameter that is out of range, saying what is allowed and what came."""
    if not holds:
        raise UsageError(f"{name} must be {allowed}, but it is {value!r}.")
