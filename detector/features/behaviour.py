"""What an account does, in figures that grow neither with its age nor with the graph. Unobserved is NaN."""

import numpy as np
from scipy.special import logit

from detector.features.account_batch import AccountBatch
from graphstore.accounts.bags import Bags
from graphstore.columns import DAY, UNDATED, Array

_GRACE_DAYS = 3
"""Added to an age before it divides a count, so that a first busy hour is no rate of thousands a day."""


def describe(batch: AccountBatch, mean_degree: float) -> dict[str, Array]:
    """`mean_degree` is that of the graph as it stands now."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return {**_following(batch, mean_degree), **_profile(batch), **_tweeting(batch)}


def habits(batch: AccountBatch) -> dict[str, Array]:
    """Each is drawn toward what is usual where there is little to judge by, so one tweet makes no habit."""
    return {**_courting(batch), **_pitching(batch)}


def log_odds(times: Array, chances: Array, usual: float, prior_chances: float) -> Array:
    return np.asarray(logit((times + usual * prior_chances) / (chances + prior_chances)))


def _courting(batch: AccountBatch) -> dict[str, Array]:
    """Who followed whom first, which only dated follows tell."""
    age, state = batch.age, batch.accounts.state
    only_out, _, both = (np.diff(relation.indptr) for relation in batch.relations)
    accepted = (batch.count(batch.approaches) - only_out).clip(0, both)
    whole = state["out_degree"] / np.maximum(1, only_out + both)  # above 1 for a hub, whose ties are a sample
    only_out, both, accepted, dropped = only_out * whole, both * whole, accepted * whole, state["unfollows"]
    only_in = np.maximum(0, state["in_degree"] - both)
    made, received = only_out + accepted + dropped, only_in + both - accepted
    found = {
        "drops": log_odds(dropped, dropped + only_out, 0.2, 3),
        "approaches": np.log((made + 1) / np.sqrt(age + 1)),  # people follow most when they have just arrived
        "accepted": log_odds(accepted, made, 0.4, 3),
        "approached": np.log((received + 1) / (age + _GRACE_DAYS)),
        "obliges": log_odds(both - accepted, received, 0.4, 3),
    }
    undated = np.isnan(age) | (batch.count(batch.ties["time"] == UNDATED) > np.diff(batch.offsets) / 2)
    return {name: np.where(undated, np.nan, column) for name, column in found.items()}


def _pitching(batch: AccountBatch) -> dict[str, Array]:
    accounts, state = batch.accounts, batch.accounts.state
    found = {
        "advertises": log_odds(state["fraud_tweets"], state["tweets"], 0.2, 3),
        "adult_pitches": log_odds(state["adult_tweets"], state["fraud_tweets"], 0.1, 2),
        "links": log_odds(state["link_tweets"], state["tweets"], 0.3, 5),
        "templates": _sameness(accounts.wordings, 0.001, 100),
        "few_names": _sameness(accounts.names, 0.01, 30),
    }
    return {name: np.where(state["tweets"] > 0, column, np.nan) for name, column in found.items()}


def _sameness(bags: Bags, usual: float, prior_pairs: float) -> Array:
    """The log chance that two draws are the same. Unlike a share of duplicates, it does not rise with their number."""
    times = bags.entries["count"].astype(np.int64)
    total = bags.total(times)
    return np.asarray(
        np.log((bags.total(times * (times - 1)) + usual * prior_pairs) / (total * (total - 1) + prior_pairs))
    )


def _following(batch: AccountBatch, mean_degree: float) -> dict[str, Array]:
    state, ties = batch.accounts.state, batch.ties
    out, into = state["out_degree"].astype(float), state["in_degree"].astype(float)
    only_out, _, both = (np.diff(relation.indptr) for relation in batch.relations)
    mutual = np.minimum(into, out * both / np.maximum(1, only_out + both))
    # Dated follows count by the day. Undated ones count against the graph's mean, which rises as accounts join.
    dated = np.nan_to_num(batch.count(ties["time"] != UNDATED) / np.diff(batch.offsets))
    dated[np.isnan(batch.age)] = 0
    unit = dated / (np.nan_to_num(batch.age) + _GRACE_DAYS) + (1 - dated) / max(mean_degree, 1)

    def level(count: Array) -> Array:
        return np.asarray(np.log(count * unit + 0.01))

    return {
        "following": level(out),
        "followers": level(into),
        "mutuals": level(mutual),
        "unreturned_follows": level(out - mutual),
        "ignored_followers": level(into - mutual),
        "follow_balance": (into - out) / (into + out),
        "followed_back": mutual / out,
        "follows_back": mutual / into,
        "unfollows": state["unfollows"] / (state["unfollows"] + out),
    }


def _profile(batch: AccountBatch) -> dict[str, Array]:
    state = batch.accounts.state

    def days_since_created(time: Array) -> Array:
        known = (state["created"] != UNDATED) & (time != UNDATED)
        return np.where(known, np.maximum(0, time - state["created"]) / DAY, np.nan)

    # The larger of the profile's count and the degree is current up to the later of the profile and the last event.
    followers = np.where(state["profile_followers"] < 0, np.nan, batch.accounts.followers)
    following = np.where(state["profile_following"] < 0, np.nan, batch.accounts.following)
    counted = np.where(state["profile_time"] == UNDATED, UNDATED, np.maximum(state["profile_time"], batch.end))
    days = np.nan_to_num(days_since_created(counted) + _GRACE_DAYS, nan=1)
    return {
        "profile_followers": np.log(followers / days + 0.01),
        "profile_following": np.log(following / days + 0.01),
        "profile_balance": np.log((followers + 1) / (following + 1)),
        "dormancy": np.log1p(days_since_created(batch.start)),
    }


def _tweeting(batch: AccountBatch) -> dict[str, Array]:
    accounts, state = batch.accounts, batch.accounts.state
    tweets = np.where(state["tweets"] > 0, state["tweets"], np.nan)
    active = np.where(accounts.days.sizes > 0, accounts.days.sizes, np.nan)
    shares = (
        "fraud_tweets",
        "promotional_tweets",
        "adult_tweets",
        "violent_tweets",
        "blocklisted_tweets",
        "link_tweets",
    )
    return {
        "tweet_rate": np.log(tweets / (np.nan_to_num(batch.age) + _GRACE_DAYS)),
        "tweets_per_active_day": np.log(tweets / active),
        "active_share": active / (batch.age + 1),
        **{name: state[name] / tweets for name in (*shares, "reposts")},
        "mentions": np.log1p(state["mentions"] / tweets),
        "hashtags": np.log1p(state["hashtags"] / tweets),
        "duplicate_tweets": accounts.duplicate_tweets / state["worded_tweets"],
    }
