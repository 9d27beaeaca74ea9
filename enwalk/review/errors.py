"""The failures that only review has."""

from graphstore.runtime.errors import EnwalkError


class NotFound(EnwalkError):
    """There is no such account, campaign, verdict or token."""
