"""What is known of each account, in columns, and the bytes in which a store keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from graphstore.accounts.bags import ENTRY, Bags
from graphstore.columns import CHUNK_ROWS, DAY, UNDATED, Array, concat_ranges, offsets_of, row_chunks

MENTION_SKETCH = 256
WORDING_SKETCH = 512
DAY_ZERO = 2**31
"""Added to a day's number in the `days` bag, whose values have no sign."""

UNLABELLED, GENUINE, SPAMMER = 0, 1, 2
LABEL_NAMES = pl.Series([None, "genuine", "spammer"])

TWEET_COUNTS = (
    *("tweets", "reposts", "fraud_tweets", "promotional_tweets", "adult_tweets", "violent_tweets"),
    *("blocklisted_tweets", "link_tweets", "worded_tweets", "mentions", "hashtags"),
)
_TIMES = ("first_tweet", "last_tweet", "first_follow", "last_follow", "created", "profile_time", "label_time")
_BAGS = ("days", "names", "wordings")

# This layout is the stored format: changing it needs a new format version and a migration.
# The bags follow it, and then the times in profile_times.py. Only format 1 used profile_digest.
STATE = np.dtype(
    [(name, "<i8") for name in (*_TIMES, "profile_digest", "profile_followers", "profile_following")]
    + [(name, "<i4") for name in ("in_degree", "out_degree", "unfollows", *TWEET_COUNTS)]
    + [(f"{bag}_size", "<i4") for bag in _BAGS]
    + [("label", "u1"), ("has_profile", "?"), ("erased", "?"), ("spare", "u1")]
)
_WORDS = STATE.itemsize // 8

BLANK = np.zeros(1, STATE)
for _name in _TIMES:
    BLANK[_name] = UNDATED
BLANK["profile_followers"] = BLANK["profile_following"] = -1


@dataclass
class Accounts:
    ids: pl.Series
    handles: pl.Series
    state: Array
    days: Bags
    """The UTC days with a tweet."""
    names: Bags
    """Hashes of the accounts and hashtags that its tweets name."""
    wordings: Bags
    """Hashes of its own tweets' words."""

    @classmethod
    def decode(cls, rows: pl.DataFrame) -> Self:
        """From a store's account rows. One with no state yet is blank."""
        if len(rows) > CHUNK_ROWS:
            return cls.concat([cls.decode(part) for part in rows.iter_slices(CHUNK_ROWS)])
        states = rows["state"].fill_null(BLANK.tobytes())
        words = np.frombuffer(b"".join(states.to_list()), "<u8")
        starts = offsets_of(states.bin.size().to_numpy() // 8)[:-1]
        state = words[starts[:, None] + np.arange(_WORDS)].view(STATE).ravel()
        starts += _WORDS
        bags = []
        for bag in _BAGS:
            sizes = state[f"{bag}_size"]
            bags.append(Bags(offsets_of(sizes), words[concat_ranges(starts, sizes)].view(ENTRY)))
            starts += sizes
        return cls(rows["id"], rows["handle"], state, *bags)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        ids, handles = (pl.concat([getattr(part, name) for part in parts], rechunk=True) for name in ("ids", "handles"))
        bags = (Bags.concat([getattr(part, bag) for part in parts]) for bag in _BAGS)
        return cls(ids, handles, np.concatenate([part.state for part in parts]), *bags)

    def encode(self) -> pl.DataFrame:
        """The state's bytes, beside the figures that an analyst may query in the store."""
        if len(self) > CHUNK_ROWS:
            return pl.concat(self.take(rows).encode() for rows in row_chunks(len(self)))
        bags = (self.days, self.names, self.wordings)
        for name, bag in zip(_BAGS, bags, strict=True):
            self.state[f"{name}_size"] = bag.sizes
        offsets = offsets_of(self.encoded_sizes // 8)
        words = np.empty(offsets[-1], "<u8")
        words[offsets[:-1, None] + np.arange(_WORDS)] = self.state.view("<u8").reshape(-1, _WORDS)
        starts = offsets[:-1] + _WORDS
        for bag in bags:
            words[concat_ranges(starts, bag.sizes)] = bag.entries.view("<u8")
            starts += bag.sizes
        packed = words.tobytes()
        return pl.DataFrame(
            {
                "id": self.ids,
                "handle": self.handles,
                "state": pl.Series([packed[a:b] for a, b in pairwise((offsets * 8).tolist())], dtype=pl.Binary),
                "degree": self.degree,
                "tweets": self.state["tweets"].astype(np.int64),
                "success_rate": self.success_rate,
                "fraudulence": self.fraudulence,
                "label": self.labels,
            }
        )

    def __len__(self) -> int:
        return len(self.state)

    def take(self, rows: Array) -> Self:
        bags = (bag.take(rows) for bag in (self.days, self.names, self.wordings))
        return type(self)(self.ids.gather(rows), self.handles.gather(rows), self.state[rows], *bags)

    def forget_tweets(self, which: Array) -> None:
        """Reset all that was summed from the tweets of the accounts in a mask."""
        for name in (*TWEET_COUNTS, "first_tweet", "last_tweet"):
            self.state[name][which] = BLANK[name][0]
        self.days, self.names, self.wordings = (
            bag.recounted(bag.entries["count"] * ~which[bag.rows]) for bag in (self.days, self.names, self.wordings)
        )

    @property
    def encoded_sizes(self) -> Array:
        """The number of bytes that each account's STATE and bags take in a store."""
        return np.asarray(8 * (_WORDS + self.days.sizes + self.names.sizes + self.wordings.sizes))

    @property
    def labels(self) -> pl.Series:
        return LABEL_NAMES.gather(self.state["label"].copy())

    @property
    def degree(self) -> Array:
        return np.asarray(np.add(self.state["in_degree"], self.state["out_degree"], dtype=np.int64))

    @property
    def followers(self) -> Array:
        return np.asarray(np.maximum(self.state["in_degree"], self.state["profile_followers"]))

    @property
    def following(self) -> Array:
        return np.asarray(np.maximum(self.state["out_degree"], self.state["profile_following"]))

    @property
    def success_rate(self) -> Array:
        return np.divide(self.followers, np.maximum(1, self.following))

    @property
    def fraudulence(self) -> Array:
        return np.asarray(self.state["fraud_tweets"] / np.maximum(1, self.state["tweets"]))

    @property
    def activity_window(self) -> Array:
        """Days from the first tweet to the last; 0 without a dated tweet."""
        return np.asarray((self.state["last_tweet"] - self.state["first_tweet"]) / DAY)

    @property
    def duplicate_tweets(self) -> Array:
        """Tweets that repeat the words of another. Past the sketch's size, an estimate."""
        worded, kept = self.state["worded_tweets"], self.wordings.sizes
        # The sketch is a fair sample of the wordings, with exact counts.
        distinct = worded * kept / np.maximum(1, self.wordings.total(self.wordings.entries["count"]))
        # One much repeated wording, in or out of the sample, skews it. The density of the hashes bounds the error.
        full = np.flatnonzero(kept == WORDING_SKETCH)
        largest = self.wordings.entries["value"][self.wordings.offsets[full + 1] - 1]
        by_density = WORDING_SKETCH * 2.0**32 / largest
        distinct[full] = np.clip(distinct[full], 0.85 * by_density, 1.15 * by_density)
        duplicates: Array = worded - np.rint(distinct).astype(np.int64)
        return duplicates

    @property
    def has_evidence(self) -> Array:
        """Whether the account has something that a moderator could read: a tweet, a follow or an unfollow."""
        return np.asarray((self.degree > 0) | (self.state["tweets"] > 0) | (self.state["unfollows"] > 0))

    @property
    def is_empty(self) -> Array:
        """Whether the account is a bare sign-up or a bare id, with no evidence and no counts on its profile."""
        return np.asarray(~self.has_evidence & (self.followers == 0) & (self.following == 0))

    @property
    def observed(self) -> Array:
        """Whether anything but a label is known of the account."""
        return np.asarray(self.has_evidence | self.state["has_profile"])


def states(rows: pl.DataFrame) -> Array:
    """The STATE of stored account rows, without their bags."""
    return np.frombuffer(b"".join(rows["state"].bin.head(STATE.itemsize).to_list()), STATE)


def widen_time_range(state: Array, first: str, last: str, rows: Array, times: Array) -> None:
    """Widen each row's span of time to hold the given times."""
    dated = times != UNDATED
    rows, times = rows[dated], times[dated]
    np.maximum.at(state[last], rows, times)
    earliest = np.where(state[first] == UNDATED, state[last], state[first])
    np.minimum.at(earliest, rows, times)
    state[first] = earliest
