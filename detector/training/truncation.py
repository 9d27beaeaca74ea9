"""Cuts accounts back to what they were when younger, so that a model trains on what it will be asked about.

Each account is cut after its first k events, and k is drawn by one rule for both classes. So a cut reveals nothing of
the class. Each cut also comes with a weight, under which a given k counts the same for every account that got so far,
whether it then went on or not. Survival analysis calls this landmarking. With those weights, the point at which a
suspension ended a history reveals nothing either.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from detector.ensemble.metrics import roc_auc, roc_auc_bound
from detector.features.account_batch import AccountBatch, last_event_time
from detector.training.examples import Examples
from graphstore.accounts.state import BLANK_STATE
from graphstore.accounts.tweet_counts import add_tweets
from graphstore.columns import DAY, UNDATED, Array, offsets_from_lengths, positions
from graphstore.snapshot import Snapshot

_NEVER = np.iinfo(np.int64).max


def training_views(
    batch: AccountBatch, examples: Examples, snapshot: Snapshot, seed: int
) -> tuple[list[AccountBatch], Array]:
    """Return the examples' accounts as grown ones and as newcomers, and a row of landmark weights for each view."""
    rng = np.random.default_rng(seed)
    batch = _balance_profiles(batch, examples.spammer, examples.distinct, rng)
    suspended = _spammers_end_sooner(batch, examples.spammer, examples.distinct)
    grown, grown_weights = as_grown(batch, snapshot, rng) if suspended else (batch, np.ones(len(batch)))
    newcomers, newcomer_weights = as_newcomers(batch, snapshot, rng)
    return [grown, newcomers], np.array([grown_weights, newcomer_weights])


def _spammers_end_sooner(batch: AccountBatch, spammer: Array, weight: Array) -> bool:
    """Return whether the spammers' histories are shorter or end earlier than the others', as suspension makes them."""
    dated = (batch.start != UNDATED) & (weight > 0)
    spammer, weight = spammer[dated], weight[dated]
    if spammer.all() or not spammer.any():
        return False
    bound = roc_auc_bound(spammer, 2, weight)
    last_day = last_event_time(batch.accounts) // DAY
    return any(roc_auc(spammer, -days[dated], weight) > bound for days in (batch.age, last_day))


def as_grown(batch: AccountBatch, snapshot: Snapshot, rng: np.random.Generator) -> tuple[AccountBatch, Array]:
    """Cut the accounts so that, with the weights returned, they have as many events as whole accounts have."""
    ending = np.bincount(_count_dated_events(batch))
    hazard = ending / np.maximum(1, np.cumsum(ending[::-1])[::-1])
    return _cut_at_landmarks(batch, hazard, snapshot, rng)


def _balance_profiles(batch: AccountBatch, spammer: Array, weight: Array, rng: np.random.Generator) -> AccountBatch:
    """Hide profiles in the class that has more of them.

    Where profiles are fetched for suspects only, having one would otherwise be the best sign of a spammer.
    """
    state = batch.accounts.state.copy()
    counted = state["profile_followers"] >= 0
    rates = np.bincount(spammer, weight * counted, 2) / np.maximum(1e-9, np.bincount(spammer, weight, 2))
    hidden = counted & (rng.random(len(state)) * rates[spammer.astype(int)] > rates.min())
    for name in ("profile_followers", "profile_following", "profile_time", "created"):
        state[name][hidden] = BLANK_STATE[name][0]
    return replace(batch, accounts=replace(batch.accounts, state=state))


def as_newcomers(batch: AccountBatch, snapshot: Snapshot, rng: np.random.Generator) -> tuple[AccountBatch, Array]:
    """Cut each account after any one of its events. Of those with nothing dated, two thirds keep only a few follows."""
    young, weights = _cut_at_landmarks(batch, np.ones(_count_dated_events(batch).max() + 1), snapshot, rng)
    uncut = (rng.random(len(young)) < 1 / 3) | (batch.start != UNDATED)
    # Half of them have made follows but have not been followed yet.
    eligible = young.edges["outgoing"] | (rng.random(len(young)) < 0.5)[young.owners]
    share = np.exp(rng.uniform(np.log(3), np.log(40), len(young))) / np.maximum(1, young.count(eligible))
    mask = eligible & (rng.random(len(young.edges)) < share[young.owners])
    uncut |= young.count(mask) == 0
    return replace(_with_edges(young, mask | uncut[young.owners]), newcomer=np.ones(len(young), bool)), weights


def as_when_scored(batch: AccountBatch, snapshot: Snapshot, rng: np.random.Generator) -> AccountBatch:
    """Cut each account at one of the moments at which the service scores it, which are as it grows by a fixed share."""
    return _cut_at_landmarks(batch, 1 / np.arange(_count_dated_events(batch).max() + 1).clip(1), snapshot, rng)[0]


def _cut_at_landmarks(
    batch: AccountBatch, by_count: Array, snapshot: Snapshot, rng: np.random.Generator
) -> tuple[AccountBatch, Array]:
    """Cut each account after k events, with k drawn in proportion to `by_count[k]` among the counts that it reached.

    The account's weight is the sum over those counts, scaled to a mean of 1. One with no dated event stays whole.
    """
    events, total = _count_dated_events(batch), np.cumsum(by_count) - by_count[0]
    if not events.any():
        return batch, np.ones(len(batch))
    counts = np.minimum(events, np.searchsorted(total, total[events] * rng.random(len(events)), side="right"))
    weights = np.where(events > 0, total[events] / total[events][events > 0].mean(), 1)
    return _cut_after_events(batch, counts, snapshot), weights


def _count_dated_events(batch: AccountBatch) -> Array:
    """Count each account's tweets and the follows that it made, leaving out either kind if it has no times."""
    state, edges = batch.accounts.state, batch.edges
    tweets = state["tweets"] * (state["first_tweet"] != UNDATED)
    return np.asarray(tweets + batch.count(edges["outgoing"] & (edges["time"] != UNDATED)))


def _cut_after_events(batch: AccountBatch, counts: Array, snapshot: Snapshot) -> AccountBatch:
    """Cut each account after this number of its own dated events: just before its next one, or when that day ends.

    Tweets are summed again from the store: any random thinning would leave traces for the trees to find.
    """
    accounts, edges = replace(batch.accounts, state=batch.accounts.state.copy()), batch.edges
    shortened = counts < _count_dated_events(batch)
    end = last_event_time(accounts)
    cutoff = np.where(end == UNDATED, _NEVER, _end_of_day(end.clip(UNDATED + DAY)))
    made = edges["outgoing"] & (edges["time"] != UNDATED) & shortened[batch.owners]
    follows = pl.DataFrame({"row": batch.owners[made].astype(np.int64), "time": edges["time"][made]})

    def set_cutoffs(events: pl.DataFrame) -> None:
        rows, times = (column.to_numpy() for column in events.drop_nulls().sort("row", "time"))
        number = np.arange(1, len(rows) + 1) - np.searchsorted(rows, rows)
        last = np.flatnonzero((number == counts[rows])[:-1] & (np.diff(rows) == 0))
        cutoff[rows[last]] = np.clip(times[last + 1] - 1, times[last], _end_of_day(times[last]))

    set_cutoffs(follows)
    reread = shortened & (accounts.state["first_tweet"] != UNDATED)
    pages = snapshot.timelines(accounts.ids.filter(reread), accounts.state["tweets"][reread])
    accounts.reset_tweet_counts(reread)
    for tweets in pages:
        rows = positions(tweets["account"], accounts.ids)
        own = pl.DataFrame({"row": rows, "time": tweets["time"]})
        set_cutoffs(pl.concat([own, follows.join(own, on="row", how="semi")]))
        add_tweets(accounts, tweets.filter(tweets["time"].fill_null(UNDATED).to_numpy() <= cutoff[rows]))
    return _cut_follows(replace(batch, accounts=accounts), cutoff)


def _end_of_day(times: Array) -> Array:
    return np.asarray((times // DAY + 1) * DAY - 1)


def _cut_follows(batch: AccountBatch, cutoff: Array) -> AccountBatch:
    """Return the batch without the edges that came after each account's cutoff."""
    cut = _with_edges(batch, batch.edges["time"] <= cutoff[batch.owners])
    state = cut.accounts.state
    never = state["first_follow"] > cutoff
    state["last_follow"] = np.where(never, UNDATED, np.minimum(state["last_follow"], cutoff))
    state["first_follow"][never] = UNDATED

    # A later profile counted follows that have now been cut.
    later = state["profile_time"] > cutoff
    for count, degree in (("profile_followers", "in_degree"), ("profile_following", "out_degree")):
        lost = later * (batch.accounts.state[degree] - state[degree])
        state[count] -= np.minimum(lost, np.maximum(0, state[count]))
    state["profile_time"][later] = cutoff[later]
    return cut


def _with_edges(batch: AccountBatch, mask: Array) -> AccountBatch:
    """Return the batch with only the edges in a mask, and with its degrees and unfollows reduced to match."""
    accounts = replace(batch.accounts, state=batch.accounts.state.copy())
    state, outgoing = accounts.state, batch.edges["outgoing"]
    left = np.divide(batch.count(mask & outgoing), np.maximum(1, state["out_degree"]))
    state["unfollows"] = np.rint(state["unfollows"] * np.where(state["out_degree"] > 0, left, 1))
    state["out_degree"], state["in_degree"] = batch.count(mask & outgoing), batch.count(mask & ~outgoing)
    return replace(batch, accounts=accounts, offsets=offsets_from_lengths(mask)[batch.offsets], edges=batch.edges[mask])
