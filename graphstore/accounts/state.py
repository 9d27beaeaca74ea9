"""Holds what is known about each account, in columns, and encodes it for the store.

An account's *state* is one value of bytes: a fixed record of times and counts (`STATE`), then its three bags, and then
its profile times. Everything that the dynamics and the features need is summed into it as events arrive, so that they
never have to read its tweets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from graphstore.accounts.bags import ENTRY, Bags
from graphstore.columns import CHUNK_ROWS, DAY, UNDATED, Array, concat_ranges, offsets_from_lengths, row_chunks

MENTION_SKETCH_SIZE = 256
WORDING_SKETCH_SIZE = 512
"""An account's bags keep about this many hashes of names, and of wordings."""
DAY_OFFSET = 2**31
"""This is added to a day's number in the `days` bag, whose values have no sign."""

UNLABELLED, GENUINE, SPAMMER = 0, 1, 2
_LABEL_NAMES = pl.Series([None, "genuine", "spammer"])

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

BLANK_STATE = np.zeros(1, STATE)
"""The state of an account about which nothing is known."""
for _name in _TIMES:
    BLANK_STATE[_name] = UNDATED
BLANK_STATE["profile_followers"] = BLANK_STATE["profile_following"] = -1


@dataclass
class Accounts:
    """These are the decoded states of some accounts, with one row for each."""

    ids: pl.Series
    handles: pl.Series
    state: Array
    days: Bags
    """The UTC days with a tweet."""
    names: Bags
    """The hashes of the accounts and hashtags that its tweets name."""
    wordings: Bags
    """The hash of the words of each of its own tweets."""

    @classmethod
    def decode(cls, rows: pl.DataFrame) -> Self:
        """Decode a store's ACCOUNT rows. An account that has no state yet is blank."""
        if len(rows) > CHUNK_ROWS:
            return cls.concat([cls.decode(part) for part in rows.iter_slices(CHUNK_ROWS)])
        states = rows["state"].fill_null(BLANK_STATE.tobytes())
        words = np.frombuffer(b"".join(states.to_list()), "<u8")
        starts = offsets_from_lengths(states.bin.size().to_numpy() // 8)[:-1]
        state = words[starts[:, None] + np.arange(_WORDS)].view(STATE).ravel()
        starts += _WORDS
        bags = []
        for bag in _BAGS:
            sizes = state[f"{bag}_size"]
            bags.append(Bags(offsets_from_lengths(sizes), words[concat_ranges(starts, sizes)].view(ENTRY)))
            starts += sizes
        return cls(rows["id"], rows["handle"], state, *bags)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join the rows of several sets of accounts."""
        ids, handles = (pl.concat([getattr(part, name) for part in parts], rechunk=True) for name in ("ids", "handles"))
        bags = (Bags.concat([getattr(part, bag) for part in parts]) for bag in _BAGS)
        return cls(ids, handles, np.concatenate([part.state for part in parts]), *bags)

    def encode(self) -> pl.DataFrame:
        """Return rows for the store: each state's bytes, beside the figures that an analyst may query there."""
        if len(self) > CHUNK_ROWS:
            return pl.concat(self.take(rows).encode() for rows in row_chunks(len(self)))
        bags = (self.days, self.names, self.wordings)
        for name, bag in zip(_BAGS, bags, strict=True):
            self.state[f"{name}_size"] = bag.sizes
        offsets = offsets_from_lengths(self.encoded_sizes // 8)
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
        """Return the accounts in these rows."""
        bags = (bag.take(rows) for bag in (self.days, self.names, self.wordings))
        return type(self)(self.ids.gather(rows), self.handles.gather(rows), self.state[rows], *bags)

    def reset_tweet_counts(self, mask: Array) -> None:
        """Reset all that was summed from the tweets of the accounts in a mask."""
        for name in (*TWEET_COUNTS, "first_tweet", "last_tweet"):
            self.state[name][mask] = BLANK_STATE[name][0]
        self.days, self.names, self.wordings = (
            bag.with_counts(bag.entries["count"] * ~mask[bag.rows]) for bag in (self.days, self.names, self.wordings)
        )

    @property
    def encoded_sizes(self) -> Array:
        """Return the number of bytes that each account's STATE and bags take in a store."""
        return np.asarray(8 * (_WORDS + self.days.sizes + self.names.sizes + self.wordings.sizes))

    @property
    def labels(self) -> pl.Series:
        """Return each account's label: "spammer", "genuine" or null."""
        return _LABEL_NAMES.gather(self.state["label"].copy())

    @property
    def degree(self) -> Array:
        """Return each account's number of edges, in both directions together."""
        return np.asarray(np.add(self.state["in_degree"], self.state["out_degree"], dtype=np.int64))

    @property
    def followers(self) -> Array:
        """Return each account's number of followers: its profile's, or the graph's if that is larger."""
        return np.asarray(np.maximum(self.state["in_degree"], self.state["profile_followers"]))

    @property
    def following(self) -> Array:
        """Return how many others each account follows: its profile's number, or the graph's if that is larger."""
        return np.asarray(np.maximum(self.state["out_degree"], self.state["profile_following"]))

    @property
    def success_rate(self) -> Array:
        """Return each account's followers divided by the number of accounts that it follows."""
        return np.divide(self.followers, np.maximum(1, self.following))

    @property
    def fraudulence(self) -> Array:
        """Return the share of each account's tweets that are promotional, adult or blocklisted."""
        return np.asarray(self.state["fraud_tweets"] / np.maximum(1, self.state["tweets"]))

    @property
    def activity_window(self) -> Array:
        """Return the days from each account's first tweet to its last, or 0 if it has no dated tweet."""
        return np.asarray((self.state["last_tweet"] - self.state["first_tweet"]) / DAY)

    @property
    def duplicate_tweets(self) -> Array:
        """Return how many of each account's tweets repeat the words of another. Past the sketch's size, estimate it."""
        worded, sampled = self.state["worded_tweets"], self.wordings.sizes
        # The sketch is a fair sample of the wordings, with exact counts.
        distinct = worded * sampled / np.maximum(1, self.wordings.total(self.wordings.entries["count"]))
        # One much repeated wording, in or out of the sample, skews it. The density of the hashes bounds the error.
        full = np.flatnonzero(sampled == WORDING_SKETCH_SIZE)
        largest = self.wordings.entries["value"][self.wordings.offsets[full + 1] - 1]
        by_density = WORDING_SKETCH_SIZE * 2.0**32 / largest
        distinct[full] = np.clip(distinct[full], 0.85 * by_density, 1.15 * by_density)
        return np.asarray(worded - np.rint(distinct).astype(np.int64))

    @property
    def has_evidence(self) -> Array:
        """Return a mask of the accounts with something that a moderator could read: a tweet, a follow or an unfollow."""
        return np.asarray((self.degree > 0) | (self.state["tweets"] > 0) | (self.state["unfollows"] > 0))

    @property
    def is_empty(self) -> Array:
        """Return a mask of the bare sign-ups and bare ids, which have no evidence and no counts on their profile."""
        return np.asarray(~self.has_evidence & (self.followers == 0) & (self.following == 0))

    @property
    def observed(self) -> Array:
        """Return a mask of the accounts about which anything but a label is known."""
        return np.asarray(self.has_evidence | self.state["has_profile"])


def decode_states(rows: pl.DataFrame) -> Array:
    """Return the STATE of each stored ACCOUNT row, which is quicker than decoding its bags too."""
    return np.frombuffer(b"".join(rows["state"].bin.head(STATE.itemsize).to_list()), STATE)


def widen_time_range(state: Array, first: str, last: str, rows: Array, times: Array) -> None:
    """Widen the range between the fields `first` and `last` of each row, so that it includes the row's new times."""
    dated = times != UNDATED
    rows, times = rows[dated], times[dated]
    np.maximum.at(state[last], rows, times)
    earliest = np.where(state[first] == UNDATED, state[last], state[first])
    np.minimum.at(earliest, rows, times)
    state[first] = earliest
