"""Define the options with which a user says what an input does not say itself."""

import msgspec

from graphstore.batch import Reject


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """These options say how an input is read.

    Rejects store them as JSON, so the names of the fields must not change.
    """

    format: str | None = None
    """The name of the format, or None to recognise it from the content."""
    columns: dict[str, str] = {}
    """For each of our fields: a table's column, by name or by number from 1, or a path in JSON such as user.id."""
    values: dict[str, str] = {}
    """For each of the user's words for a type or a label, our word."""
    dates: str | None = None
    """The order in dates such as 01/02/2024: "day-first", "month-first" or "year-first"."""
    unquoted: bool = False
    """Quotation marks in a table are text, and enclose no cell."""
    followers_of: str | None = None
    """The account that a list's members follow."""
    followed_by: str | None = None
    """The account that follows a list's members."""
    owner: str | None = None
    """The account that a Twitter archive belongs to."""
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

    def to_json(self) -> str | None:
        """Return the options as a reject stores them, which is None for the defaults."""
        return None if self == ReadOptions() else msgspec.json.encode(self, order="sorted").decode()

    @classmethod
    def from_json(cls, stored: str | None) -> "ReadOptions":
        """Return the options that a reject has stored."""
        return msgspec.json.decode(stored or "{}", type=cls)


EVENT_OPTIONS = ReadOptions(format="events").to_json()


def event_reject(source: str, position: int, reason: str, event: bytes) -> Reject:
    """Return a reject that holds one of our own events in place of what the event was read from."""
    return Reject(source, position, reason, event, options=EVENT_OPTIONS)
