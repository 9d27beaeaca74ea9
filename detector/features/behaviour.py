"""Describes what an account itself does, in figures that grow neither with its age nor with the graph."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from detector.features.account_batch import AccountBatch, last_event_time
from detector.features.family import Family, Feature, FeatureInputs, SeenBy
from detector.features.tables import Columns
from graphstore.accounts.bags import Bags
from graphstore.columns import DAY, UNDATED, Array

NO_TWEETS = "no tweet of its has been seen"

_GRACE_DAYS = 3
"""These are added to an age before it divides a count, so that a first busy hour is no rate of thousands a day."""

_TWEET_COUNTS = {
    "fraud_tweets": "hold listed words or blocklisted links",
    "promotional_tweets": "hold promotional words",
    "adult_tweets": "hold adult words",
    "violent_tweets": "hold violent words",
    "blocklisted_tweets": "link to blocklisted sites",
    "link_tweets": "carry a link",
    "reposts": "are reposts",
}
_TOPICS = {
    "degree": ("following", "followers", "follow_balance"),
    "followed_back": ("mutuals", "followed_back", "unreturned_follows", "acceptance_rate"),
    "follows_back": ("follows_back", "ignored_followers", "follow_back_rate"),
    "profile": ("profile_followers", "profile_following", "profile_balance"),
    "pace": ("tweet_rate", "tweets_per_active_day", "active_share", "age"),
    "mentions": ("hashtags", "name_repetition"),
    "initiation_rate": ("incoming_follow_rate",),
    "unfollows": ("unfollow_rate",),
    "fraud_tweets": ("fraud_rate",),
    "adult_tweets": ("adult_rate",),
    "link_tweets": ("link_rate",),
    "duplicate_tweets": ("wording_repetition",),
}
"""A feature that is not listed has a topic of its own name."""
_TOPIC_BY_FEATURE = {feature: topic for topic, features in _TOPICS.items() for feature in features}
_BEYOND_UNDATED_FOLLOWS = ("fraud_rate", "initiation_rate", "profile_balance")
"""These show that the store has tweets, dated follows or profiles. Without any, narrow learners would add nothing."""


@dataclass(frozen=True)
class Behaviour(Family):
    """This family describes an account's own following, profile, pace and content. It freezes nothing."""

    name = "behaviour"

    def compute(self, inputs: FeatureInputs) -> list[Feature]:
        """Return the activity, the age and the smoothed rates."""
        batch = inputs.batch
        # An undated account that training never saw may be young, whereas one that it saw is as old as the rest.
        age = np.where(np.isnan(batch.age), np.where(batch.newcomer, -1, np.nan), np.log1p(batch.age))
        features = []
        for name, column in (activity(batch) | {"age": age} | smoothed_rates(batch)).items():
            seen_by = SeenBy.ALL | SeenBy.ENABLES_NARROW if name in _BEYOND_UNDATED_FOLLOWS else SeenBy.ALL
            features.append(Feature(name, column, _TOPIC_BY_FEATURE.get(name, name), seen_by))
        return features

    def explain(self, batch: AccountBatch) -> list[dict[str, str]]:
        """Return sentences that quote each account's own counts."""
        accounts, (_, mutual, scale) = batch.accounts, _outgoing_counts(batch)
        columns = {name: accounts.state[name] for name in accounts.state.dtype.names or ()} | {
            "mutual": np.rint(mutual * scale).astype(int),
            "initiated": np.rint(batch.count(batch.initiated) * scale).astype(int),
            "duplicates": accounts.duplicate_tweets,
            "active_days": accounts.days.sizes,
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [_sentences(dict(zip(columns, row, strict=True))) for row in rows]


def activity(batch: AccountBatch) -> Columns:
    """Return the figures on following, profile and tweeting."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return _following(batch) | _profile(batch) | _tweeting(batch)


def smoothed_rates(batch: AccountBatch) -> Columns:
    """Return rates that are drawn toward the usual where there is little to judge by, so one tweet makes no habit."""
    return _follow_rates(batch) | _content_rates(batch)


def smoothed_log_odds(successes: Array, trials: Array, prior: float, prior_trials: float) -> Array:
    """Return the log odds of success, after adding `prior_trials` trials that succeed at the rate `prior`."""
    return np.asarray(logit((successes + prior * prior_trials) / (trials + prior_trials)))


def _outgoing_counts(batch: AccountBatch) -> tuple[Array, Array, Array]:
    """Return the unreturned and the mutual follows in the batch, and the factor that scales up a hub's sample."""
    unreturned, _, mutual = (np.diff(relation.indptr) for relation in batch.relations)
    return unreturned, mutual, batch.accounts.state["out_degree"] / np.maximum(1, unreturned + mutual)


def _follow_rates(batch: AccountBatch) -> Columns:
    """Describe who followed whom first, which only dated follows show."""
    age, state = batch.age, batch.accounts.state
    unreturned, mutual, scale = _outgoing_counts(batch)
    accepted = (batch.count(batch.initiated) - unreturned).clip(0, mutual)
    unreturned, mutual, accepted = unreturned * scale, mutual * scale, accepted * scale
    initiated = unreturned + accepted + state["unfollows"]
    received = np.maximum(0, state["in_degree"] - mutual) + mutual - accepted
    columns = {
        "unfollow_rate": smoothed_log_odds(state["unfollows"], state["unfollows"] + unreturned, 0.2, 3),
        "initiation_rate": np.log((initiated + 1) / np.sqrt(age + 1)),  # People follow most when they are new.
        "acceptance_rate": smoothed_log_odds(accepted, initiated, 0.4, 3),
        "incoming_follow_rate": np.log((received + 1) / (age + _GRACE_DAYS)),
        "follow_back_rate": smoothed_log_odds(mutual - accepted, received, 0.4, 3),
    }
    undated = np.isnan(age) | (batch.count(batch.edges["time"] == UNDATED) > np.diff(batch.offsets) / 2)
    return {name: np.where(undated, np.nan, column) for name, column in columns.items()}


def _content_rates(batch: AccountBatch) -> Columns:
    accounts, state = batch.accounts, batch.accounts.state
    columns = {
        "fraud_rate": smoothed_log_odds(state["fraud_tweets"], state["tweets"], 0.2, 3),
        "adult_rate": smoothed_log_odds(state["adult_tweets"], state["fraud_tweets"], 0.1, 2),
        "link_rate": smoothed_log_odds(state["link_tweets"], state["tweets"], 0.3, 5),
        "wording_repetition": _repetition(accounts.wordings, 0.001, 100),
        "name_repetition": _repetition(accounts.names, 0.01, 30),
    }
    return {name: np.where(state["tweets"] > 0, column, np.nan) for name, column in columns.items()}


def _repetition(bags: Bags, prior: float, prior_pairs: float) -> Array:
    """Return the log probability that two draws are equal. Unlike a share of duplicates, it does not rise with size."""
    counts = bags.entries["count"].astype(np.int64)
    total, equal_pairs = bags.total(counts), bags.total(counts * (counts - 1))
    return np.asarray(np.log((equal_pairs + prior * prior_pairs) / (total * (total - 1) + prior_pairs)))


def _following(batch: AccountBatch) -> Columns:
    state = batch.accounts.state
    following, followers = state["out_degree"].astype(float), state["in_degree"].astype(float)
    _, sampled_mutual, scale = _outgoing_counts(batch)
    mutual = np.minimum(followers, sampled_mutual * scale)
    # Dated follows count by the day. Undated ones count against the graph's mean, which rises as accounts join.
    dated = np.nan_to_num(batch.count(batch.edges["time"] != UNDATED) / np.diff(batch.offsets))
    dated[np.isnan(batch.age)] = 0
    unit = dated / (np.nan_to_num(batch.age) + _GRACE_DAYS) + (1 - dated) / max(batch.mean_degree, 1)
    counts = {
        "following": following,
        "followers": followers,
        "mutuals": mutual,
        "unreturned_follows": following - mutual,
        "ignored_followers": followers - mutual,
    }
    return {name: np.log(count * unit + 0.01) for name, count in counts.items()} | {
        "follow_balance": (followers - following) / (followers + following),
        "followed_back": mutual / following,
        "follows_back": mutual / followers,
        "unfollows": state["unfollows"] / (state["unfollows"] + following),
    }


def _profile(batch: AccountBatch) -> Columns:
    accounts, state = batch.accounts, batch.accounts.state

    def days_since_created(time: Array) -> Array:
        known = (state["created"] != UNDATED) & (time != UNDATED)
        return np.where(known, np.maximum(0, time - state["created"]) / DAY, np.nan)

    # The larger of the profile's count and the degree is current up to the later of the profile and the last event.
    followers = np.where(state["profile_followers"] < 0, np.nan, accounts.followers)
    following = np.where(state["profile_following"] < 0, np.nan, accounts.following)
    fetched = state["profile_time"]
    counted = np.where(fetched == UNDATED, UNDATED, np.maximum(fetched, last_event_time(accounts)))
    days = np.nan_to_num(days_since_created(counted) + _GRACE_DAYS, nan=1)
    return {
        "profile_followers": np.log(followers / days + 0.01),
        "profile_following": np.log(following / days + 0.01),
        "profile_balance": np.log((followers + 1) / (following + 1)),
        "dormancy": np.log1p(days_since_created(batch.start)),
    }


def _tweeting(batch: AccountBatch) -> Columns:
    accounts, state = batch.accounts, batch.accounts.state
    tweets = np.where(state["tweets"] > 0, state["tweets"], np.nan)
    active_days = np.where(accounts.days.sizes > 0, accounts.days.sizes, np.nan)
    return {
        "tweet_rate": np.log(tweets / (np.nan_to_num(batch.age) + _GRACE_DAYS)),
        "tweets_per_active_day": np.log(tweets / active_days),
        "active_share": active_days / (batch.age + 1),
        **{name: state[name] / tweets for name in _TWEET_COUNTS},
        "mentions": np.log1p(state["mentions"] / tweets),
        "hashtags": np.log1p(state["hashtags"] / tweets),
        "duplicate_tweets": accounts.duplicate_tweets / state["worded_tweets"],
    }


def _sentences(counts: dict[str, int]) -> dict[str, str]:
    """Return the sentence of each topic for an account with these counts."""
    tweets, following, followers = counts["tweets"], counts["out_degree"], counts["in_degree"]
    profile = counts["profile_following"], counts["profile_followers"]
    profile_counts = f"{profile[0]:,} following and {profile[1]:,} followers" if min(profile) >= 0 else "no counts"
    on_tweets = {
        **{name: f"{counts[name]:,} of its {tweets:,} tweets {phrase}" for name, phrase in _TWEET_COUNTS.items()},
        "pace": f"it posted {tweets:,} tweets on {counts['active_days']:,} days",
        "mentions": f"its {tweets:,} tweets hold {counts['mentions']:,} mentions and {counts['hashtags']:,} hashtags",
        "duplicate_tweets": f"{counts['duplicates']:,} of its {tweets:,} tweets repeat another",
    }
    return (on_tweets if tweets else dict.fromkeys(on_tweets, NO_TWEETS)) | {
        "degree": f"it follows {following:,} and is followed by {followers:,}",
        "followed_back": f"{counts['mutual']:,} of the {following:,} that it follows follow back",
        "follows_back": f"it follows back {counts['mutual']:,} of its {followers:,} followers",
        "unfollows": f"it has unfollowed {counts['unfollows']:,} accounts",
        "profile": f"its profile shows {profile_counts}",
        "dormancy": "the time from its creation to its first activity is like a spammer's",
        "initiation_rate": f"it followed {counts['initiated']:,} accounts before they followed it",
    }
