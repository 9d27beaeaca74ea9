"""Accounts as they were when younger, so that a model trains on what it will be asked about."""

from dataclasses import replace

import numpy as np

from detector.subjects import Subjects
from graphstore.accounts import BLANK, DAY_ZERO
from graphstore.columns import DAY, UNDATED, Array, offsets_of, positions
from graphstore.snapshot import Snapshot
from graphstore.timelines import sum_into

_NEVER = np.iinfo(np.int64).max


def at_matching_ages(
    subjects: Subjects, spammer: Array, weight: Array, snapshot: Snapshot, chance: np.random.Generator
) -> Subjects:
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
    return _until(subjects, _end_of_active_day(subjects, matched), snapshot)


def with_profiles_alike(subjects: Subjects, spammer: Array, weight: Array, chance: np.random.Generator) -> Subjects:
    """Hide profiles in the class that has more of them.

    Where profiles are fetched for suspects only, having one would otherwise be the best sign of a spammer.
    """
    state = subjects.accounts.state.copy()
    counted = state["profile_followers"] >= 0
    rates = np.bincount(spammer, weight * counted, 2) / np.maximum(1e-9, np.bincount(spammer, weight, 2))
    hidden = counted & (chance.random(len(state)) * rates[spammer.astype(int)] > rates.min())
    for name in ("profile_followers", "profile_following", "profile_time", "created"):
        state[name][hidden] = BLANK[name][0]
    return replace(subjects, accounts=replace(subjects.accounts, state=state))


def as_newcomers(subjects: Subjects, snapshot: Snapshot, chance: np.random.Generator) -> Subjects:
    """Cut each to its first hours or days or, where nothing is dated, to a few follows. A third stay whole."""
    whole = chance.random(len(subjects)) < 1 / 3
    undated = np.isnan(subjects.age)
    lived = np.exp(chance.uniform(np.log(0.1), np.log(30), len(subjects))) * DAY
    young = _until(subjects, np.where(whole | undated, _NEVER, subjects.start + lived.astype(np.int64)), snapshot)

    # Half of them have made follows but have not been followed yet.
    eligible = young.ties["outgoing"] | (chance.random(len(young)) < 0.5)[young.rows]
    share = np.exp(chance.uniform(np.log(3), np.log(40), len(young))) / np.maximum(1, young.count(eligible))
    kept = eligible & (chance.random(len(young.ties)) < share[young.rows])
    untouched = whole | ~undated | (young.count(kept) == 0)
    return replace(_with_ties(young, kept | untouched[young.rows]), newcomer=np.ones(len(young), bool))


def partway(subjects: Subjects, snapshot: Snapshot, chance: np.random.Generator) -> Subjects:
    """Cut each to a moment of its life, drawn evenly."""
    lived = (subjects.end - subjects.start) * chance.random(len(subjects))
    return _until(
        subjects, np.where(subjects.start == UNDATED, _NEVER, subjects.start + lived.astype(np.int64)), snapshot
    )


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


def _until(subjects: Subjects, cutoff: Array, snapshot: Snapshot) -> Subjects:
    """Tweets are summed again from the store: any thinning by chance would leave traces for the trees to find."""
    cut = _with_ties(subjects, subjects.ties["time"] <= cutoff[subjects.rows])
    accounts, state = cut.accounts, cut.accounts.state
    never = state["first_follow"] > cutoff
    state["last_follow"] = np.where(never, UNDATED, np.minimum(state["last_follow"], cutoff))
    state["first_follow"][never] = UNDATED

    # A later profile counted follows that have now been cut.
    later = state["profile_time"] > cutoff
    for count, degree in (("profile_followers", "in_degree"), ("profile_following", "out_degree")):
        lost = later * (subjects.accounts.state[degree] - state[degree])
        state[count] -= np.minimum(lost, np.maximum(0, state[count]))
    state["profile_time"][later] = cutoff[later]

    shortened = state["last_tweet"] > cutoff
    pages = snapshot.timelines(accounts.ids.filter(shortened), state["tweets"][shortened])
    accounts.forget_tweets(shortened)
    for tweets in pages:
        by_then = tweets["time"].fill_null(UNDATED).to_numpy() <= cutoff[positions(tweets["account"], accounts.ids)]
        sum_into(accounts, tweets.filter(by_then))
    return cut


def _with_ties(subjects: Subjects, kept: Array) -> Subjects:
    accounts = replace(subjects.accounts, state=subjects.accounts.state.copy())
    state, outgoing = accounts.state, subjects.ties["outgoing"]
    left = np.divide(subjects.count(kept & outgoing), np.maximum(1, state["out_degree"]))
    state["unfollows"] = np.rint(state["unfollows"] * np.where(state["out_degree"] > 0, left, 1))
    state["out_degree"], state["in_degree"] = subjects.count(kept & outgoing), subjects.count(kept & ~outgoing)
    return replace(subjects, accounts=accounts, offsets=offsets_of(kept)[subjects.offsets], ties=subjects.ties[kept])
