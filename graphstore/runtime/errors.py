"""Defines the failures that a user can act on."""


class EnwalkError(Exception):
    """Something failed, and the message is one sentence that names the cause."""


class UsageError(EnwalkError):
    """A parameter is missing or out of range."""


class NotFound(EnwalkError):
    """Something that was asked for by its name or id does not exist."""


class Unavailable(EnwalkError):
    """A server is down or busy, so the same call may succeed later."""


class RateLimited(Unavailable):
    """A limit on the rate of calls has been reached, and the next call must wait for `seconds`."""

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
    """The server lacks the memory or the time for a transaction, so a smaller one may succeed."""


class DiskFull(EnwalkError):
    """The disk is full. What was being written is undone, and all that was written before it is safe."""


def require(condition: bool, name: str, allowed: str, value: object) -> None:
    """Refuse a parameter that is out of range, saying what is allowed and what came."""
    if not condition:
        raise UsageError(f"{name} must be {allowed}, but it is {value!r}.")
