"""What a user says about an input that the input does not say itself."""

from typing import Literal

import msgspec


class Options(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    format: str | None = None
    """None recognises it from the content."""
    columns: dict[str, str] = {}
    """For each of our fields: a table's column, by name or by number from 1, or a path in JSON such as user.id."""
    values: dict[str, str] = {}
    """The user's words for types and labels, and ours."""
    followers_of: str | None = None
    """The account that a list's members follow."""
    followed_by: str | None = None
    """The account that follows a list's members."""
    profiles_only: bool = False
    """A list of accounts states no follows."""
    edges: Literal["follower,followed", "followed,follower"] | None = None
    """The order in an edge list that has no header."""
    only_with_tweets: bool = False
    """Leave out such a list's edges unless both their accounts have tweets."""
    spam_labels: frozenset[str] = frozenset({"spam"})
    """The platforms' label values and account states that mean spammer."""
    erase_deleted: bool = False
    """Erase an account when its platform says that it was deleted."""
    seen: str | None = None
    """When the profiles that carry no time were fetched."""
