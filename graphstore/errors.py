"""The failures that a user can act on."""


class EnwalkError(Exception):
    """A failure whose message is one sentence that names its cause."""


class WrongCall(EnwalkError):
    """A parameter is missing or out of range."""


class Unavailable(EnwalkError):
    """A server is down or busy, so the same call may succeed later."""


class TooLarge(EnwalkError):
    """The server has not the memory or the time for one transaction, so a smaller one may succeed."""


def require(holds: bool, name: str, allowed: str, value: object) -> None:
    """Refuse a parameter that is out of range, saying what is allowed and what came."""
    if not holds:
        raise WrongCall(f"{name} must be {allowed}, but it is {value!r}.")
