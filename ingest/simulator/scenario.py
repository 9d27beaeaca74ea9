"""Define the options of the simulator."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral

from graphstore.runtime.errors import require

DAY = 86_400
"""The simulator counts time in seconds, and this is one day."""
PAPER_DAYS = 180
"""The ENWalk paper's data spans this many days."""

EVASIONS = BUY_FOLLOWERS, DROP_WORDS, KEEP_APART = "buy-followers", "drop-words", "keep-apart"


@dataclass(frozen=True)
class Scenario:
    """A scenario holds the checked options of one simulation. docs/simulator.md describes each."""

    accounts: int = 5000
    days: int = 180
    seed: int = 0
    spammer_share: float = 0.05
    labelled_spammers: float = 0.85
    """This share of the spammers gets a label, which may fall after the last day."""
    labelled_genuine: float = 0.2
    evasions: Collection[str] = ()
    follow_rate: float = 1.0

    def __post_init__(self) -> None:
        for name, low, high in (("accounts", 20, 10**9), ("days", 1, 2000), ("seed", 0, 2**64 - 1)):
            value = getattr(self, name)
            valid = isinstance(value, Integral) and low <= int(value) <= high
            require(valid, name, f"a whole number from {low:,} to {high:,}", value)
        require(0 < self.spammer_share <= 0.5, "spammer_share", "above 0 and at most 0.5", self.spammer_share)
        require(0 < self.follow_rate <= 10, "follow_rate", "above 0 and at most 10", self.follow_rate)
        for name in ("labelled_spammers", "labelled_genuine"):
            require(0 <= getattr(self, name) <= 1, name, "from 0 to 1", getattr(self, name))
        require(not isinstance(self.evasions, str), "evasions", "a list of names", self.evasions)
        for evasion in self.evasions:
            require(evasion in EVASIONS, "An evasion", f"one of {', '.join(EVASIONS)}", evasion)

    @property
    def paper_day(self) -> float:
        """Return the seconds that stand for one day of the paper. A short run shrinks them, so that lifetimes fit."""
        return DAY * min(1.0, self.days / PAPER_DAYS)
