"""The error for something that a moderator asks for and that does not exist."""

from graphstore.runtime.errors import EnwalkError


class NotFound(EnwalkError):
    """There is no such account, campaign, verdict or token."""
