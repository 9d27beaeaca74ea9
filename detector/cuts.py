"""Accounts as they were when younger, so that a model trains on what it will be asked about."""

from dataclasses import replace

import numpy as np

from detector.subjects import Subjects
from graphstore.accounts import DAY_ZERO, TWEET_COUNTS, Accounts
from graphstore.columns import DAY, UNDATED, Array, offsets_of

_NEVER = np.iinfo(np.int64).max


def at_matching_ages(subjects: Subjects, spammer: Array, weight: Array, chance: np.random.Generator) -> Subjects:
    """Cut both classes to the same spread of ages.

    Labelled spammers fall silent because they were suspended, which is perfect evidence offline and none live.
    So each account keeps the lesser of its own age and the other class's age at the same rank.
    """
    age = subjects.age
    matched = age.copy()
    classes = [np.flatnonzero((spammer == side) & ~np.isnan(age)) for side in (True, False)]
    if all(len(rows) for rows in classes):
        classes = [rows[np.lexsort((chance.random(len(rows)), age[rows]))] for rows in classes]
        ranks = [(np.cumsum(weight[rows]) - weight[rows] / 2) / weight[rows].sum() for rows in classes]
        for side in (0, 1):
            others = np.interp(ranks[side], ranks[1 - side], age[classes[1 - side]])
            matched[classes[side]] = np.minimum(age[classes[side]], others)
    return _until(subjects, _end_of_active_day(subjects, matched), chance)


def as_newcomers(subjects: Subjects, chance: np.random.Generator) -> Subjects:
    """Cut each to its first hours or days or, where nothing is dated, to a few follows. A third stay whole."""
    whole = chance.random(len(subjects)) < 1 / 3
    undated = np.isnan(subjects.age)
    lived = np.exp(chance.uniform(np.log(0.1), np.log(30), len(subjects))) * DAY
    young = _until(subjects, np.where(whole | undated, _NEVER, subjects.start + lived.astype(np.int64)), chance)

    # Half of them have made follows but have not been followed yet.
    eligible = young.ties["outgoing"] | (chance.random(len(young)) < 0.5)[young.rows]
    share = np.exp(chance.uniform(np.log(3), np.log(40), len(young))) / np.maximum(1, young.count(eligible))
    kept = eligible & (chance.random(len(young.ties)) < share[young.rows])
    untouched = whole | ~undated | (young.count(kept) == 0)
    return replace(_with_ties(young, kept | untouched[young.rows]), seen=np.zeros(len(young), bool))


def _end_of_active_day(subjects: Subjects, age: Array) -> Array:
    """The end of the day nearest to that age on which each subject acted, since a real history ends on such a day."""
    days, ties = subjects.accounts.days, subjects.ties
    acted = ties["outgoing"] & (ties["time"] != UNDATED)
    dated = np.flatnonzero(~np.isnan(age))
    rows = np.concatenate([days.rows, subjects.rows[acted], dated, dated])
    day = np.concatenate(
        [
            days.entries["value"].astype(np.int64) - DAY_ZERO,
            *(times // DAY for times in (ties["time"][acted], subjects.start[dated], subjects.end[dated])),
        ]
    )
    order = np.lexsort((np.abs(day - subjects.start[rows] // DAY - age[rows]), rows))
    nearest = order[np.flatnonzero(np.diff(rows[order], prepend=-1))]
    ends = np.full(len(subjects), _NEVER)
    ends[rows[nearest]] = (day[nearest] + 1) * DAY - 1
    return ends


def _until(subjects: Subjects, cutoff: Array, chance: np.random.Generator) -> Subjects:
    cut = _with_ties(subjects, subjects.ties["time"] <= cutoff[subjects.rows])
    state = cut.accounts.state
    for first, last in (("first_tweet", "last_tweet"), ("first_follow", "last_follow")):
        never = state[first] > cutoff
        state[last] = np.where(never, UNDATED, np.minimum(state[last], cutoff))
        state[first][never] = UNDATED
    _thin_tweets(cut.accounts, cutoff, chance)
    return cut


def _with_ties(subjects: Subjects, kept: Array) -> Subjects:
    accounts = replace(subjects.accounts, state=subjects.accounts.state.copy())
    state, outgoing = accounts.state, subjects.ties["outgoing"]
    left = np.divide(subjects.count(kept & outgoing), np.maximum(1, state["out_degree"]))
    state["unfollows"] = np.rint(state["unfollows"] * np.where(state["out_degree"] > 0, left, 1))
    state["out_degree"], state["in_degree"] = subjects.count(kept & outgoing), subjects.count(kept & ~outgoing)
    return Subjects(accounts, offsets_of(kept)[subjects.offsets], subjects.ties[kept], subjects.seen)


def _thin_tweets(accounts: Accounts, cutoff: Array, chance: np.random.Generator) -> None:
    """The state tells how many tweets came on each day. Which of them had a link or a listed word is drawn."""
    state, days = accounts.state, accounts.days
    began = (days.entries["value"].astype(np.int64) - DAY_ZERO) * DAY
    by_then = np.clip((cutoff[days.rows].astype(float) + 1 - began) / DAY, 0, 1)
    counts = chance.binomial(days.entries["count"], by_then)
    tweets = state["tweets"].astype(np.int64)
    kept = tweets - days.total(days.entries["count"] - counts)
    accounts.days = days.recounted(counts)
    share = kept / np.maximum(1, tweets)
    for name in TWEET_COUNTS:
        if name in ("mentions", "hashtags"):
            state[name] = chance.binomial(state[name], share)
        elif name not in ("tweets", "worded_tweets"):
            state[name] = chance.hypergeometric(state[name], tweets - state[name], kept)
    wordings = accounts.wordings
    accounts.wordings = wordings.recounted(chance.binomial(wordings.entries["count"], share[wordings.rows]))
    sampled = wordings.total(wordings.entries["count"])
    left = accounts.wordings.total(accounts.wordings.entries["count"]) / np.maximum(1, sampled)
    state["worded_tweets"] = np.rint(state["worded_tweets"] * left)
    state["tweets"] = kept
