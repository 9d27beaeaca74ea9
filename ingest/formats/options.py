"""What a user says about an input that the input does not say itself."""

import msgspec

from graphstore.batch import Reject


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    format: str | None = None
    """None recognises it from the content."""
    columns: dict[str, str] = {}
    """For each of our fields: a table's column, by name or by number from 1, or a path in JSON such as user.id."""
    values: dict[str, str] = {}
    """The user's words for types and labels, and ours."""
    dates: str | None = None
    """The order in dates such as 01/02/2024: "day-first", "month-first" or "year-first"."""
    unquoted: bool = False
    """Quotation marks in a table are text, and enclose no cell."""
    followers_of: str | None = None
    """The account that a list's members follow."""
    followed_by: str | None = None
    """The account that follows a list's members."""
    owner: str | None = None
    """The account that a Twitter archive is of."""
    profiles_only: bool = False
    """A list of accounts states no follows."""
    edges: str | None = None
    """The order in an edge list that has no header: "follower,followed" or "followed,follower"."""
    only_with_tweets: bool = False
    """Leave out such a list's edges unless both their accounts have tweets."""
    spam_labels: frozenset[str] = frozenset({"spam"})
    """The platforms' label values and account states that mean spammer."""
    erase_deleted: bool = False
    """Erase an account when its platform says that it was deleted."""
    seen: str | None = None
    """When the profiles that carry no time were fetched."""

    def kept(self) -> str | None:
        """For a reject."""
        return None if self == ReadOptions() else msgspec.json.encode(self, order="sorted").decode()


AS_EVENT = ReadOptions(format="events").kept()


def kept_as_event(source: str, position: int, reason: str, event: bytes) -> Reject:
    """A reject that holds one of our own events in place of what it was read from."""
    return Reject(source, position, reason, event, options=AS_EVENT)
