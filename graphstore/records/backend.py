"""Everything that is stored beside the graph: text values under (kind, key), in the graph's own transaction."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

PAGE = 5_000


class RecordBackend(ABC):
    @abstractmethod
    def get(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        """The values of those keys that have one."""

    @abstractmethod
    def lock(self, kind: str, keys: Sequence[str]) -> dict[str, str]:
        """Like `get`, but no other transaction changes or locks these keys, present or not, until this one ends."""

    @abstractmethod
    def put(self, kind: str, values: Mapping[str, str | None]) -> None:
        """Write each value. None removes the record."""

    @abstractmethod
    def scan(self, kind: str, prefix: str = "", after: str | None = None, limit: int = PAGE) -> dict[str, str]:
        """The first records past `after` whose keys start with `prefix`, in the back end's order of keys."""

    @abstractmethod
    def kinds(self) -> list[str]:
        """Every kind that has a record."""


def account_key(account: str, name: str = "") -> str:
    """A key that belongs to an account. With no name, the prefix of all such keys and of no other account's."""
    return f"{len(account)}:{account}{name}"
