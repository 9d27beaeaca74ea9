"""Why an account scored high, in plain words: the features that raised its score most."""

import numpy as np

from detector.ensemble.stack import part_of
from detector.features.account_batch import AccountBatch
from detector.features.circles import GROUPS
from graphstore.columns import Array

MOST = 3

_WHO = {
    "followed": "the accounts that it follows",
    "followers": "its followers",
    "mutuals": "its mutual follows",
    "neighbours": "its neighbours",
}
_COUNTED = {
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
    "followed_back": ("mutuals", "followed_back", "unreturned_follows", "accepted"),
    "follows_back": ("follows_back", "ignored_followers", "obliges"),
    "profile": ("profile_followers", "profile_following", "profile_balance"),
    "pace": ("tweet_rate", "tweets_per_active_day", "active_share", "age"),
    "names": ("mentions", "hashtags", "few_names"),
    "approaches": ("approaches", "approached"),
    "unfollows": ("drops",),
    "fraud_tweets": ("advertises",),
    "adult_tweets": ("adult_pitches",),
    "link_tweets": ("links",),
    "duplicate_tweets": ("templates",),
}
_TOPIC_OF = {feature: topic for topic, features in _TOPICS.items() for feature in features}


def reasons(batch: AccountBatch, names: list[str], contributions: Array) -> list[list[str]]:
    """For each subject, the topics whose features together added most, strongest first."""
    topics, topic_of = np.unique([_topic(name) for name in names], return_inverse=True)
    added = contributions @ np.eye(len(topics))[topic_of]
    figures = _figures(batch)
    return [
        [
            _say(topics[t], {name: column[row] for name, column in figures.items()})
            for t in order[:MOST]
            if added[row, t] > 0.05
        ]
        for row, order in enumerate(np.argsort(-added, axis=1))
    ]


def _topic(feature: str) -> str:
    relation, *steps = feature.split("/")
    if not steps:
        return _TOPIC_OF.get(feature, feature)
    if relation in GROUPS:
        return relation
    if steps[-1] in ("spammer", "genuine", "lean"):
        return "labels" if len(steps) == 1 else "further_labels"
    if part_of(feature) == "vectors":
        return "walks"
    return f"around/{relation}"


def _figures(batch: AccountBatch) -> dict[str, Array]:
    accounts = batch.accounts
    only_out, _, both = (np.diff(relation.indptr) for relation in batch.relations)
    whole = accounts.state["out_degree"] / np.maximum(1, only_out + both)
    return {
        **{name: accounts.state[name] for name in accounts.state.dtype.names or ()},
        "mutual": np.rint(both * whole).astype(int),
        "approaches": np.rint(batch.count(batch.approaches) * whole).astype(int),
        "duplicates": accounts.duplicate_tweets,
        "active_days": accounts.days.sizes,
    }


def _say(topic: str, of: dict[str, int]) -> str:
    tweets, out, into = of["tweets"], of["out_degree"], of["in_degree"]
    if not tweets and (
        topic in _COUNTED or topic in ("duplicate_tweets", "pace", "names", "celebrities", "copied", "circle")
    ):
        return "no tweet of its has been seen"
    if topic in _COUNTED:
        return f"{of[topic]:,} of its {tweets:,} tweets {_COUNTED[topic]}"
    if topic.startswith("around/"):
        return f"{_WHO[topic.removeprefix('around/')]} behave like those of spammers"
    counts = f"{of['profile_following']:,} following and {of['profile_followers']:,} followers"
    return {
        "degree": f"it follows {out:,} and is followed by {into:,}",
        "followed_back": f"{of['mutual']:,} of the {out:,} that it follows follow back",
        "follows_back": f"it follows back {of['mutual']:,} of its {into:,} followers",
        "unfollows": f"it has unfollowed {of['unfollows']:,} accounts",
        "profile": f"its profile shows {counts if min(of['profile_following'], of['profile_followers']) >= 0 else 'no counts'}",
        "dormancy": "the time from its creation to its first activity is like a spammer's",
        "pace": f"it posted {tweets:,} tweets on {of['active_days']:,} days",
        "names": f"its {tweets:,} tweets hold {of['mentions']:,} mentions and {of['hashtags']:,} hashtags",
        "duplicate_tweets": f"{of['duplicates']:,} of its {tweets:,} tweets repeat another",
        "approaches": f"it followed {of['approaches']:,} accounts before they followed it",
        "celebrities": "it names celebrities and trends about as often as spammers do",
        "copied": "it shares its wordings with other accounts about as often as spammers do",
        "cohort": "the neighbours that started when it did behave like a spammer's",
        "targets": "it picks accounts to follow as spammers do",
        "circle": "the accounts that push the same names and hashtags behave like a spammer's",
        "labels": "the labels of its neighbours are like those around spammers",
        "further_labels": "the labels two follows away are like those around spammers",
        "walks": "walks place it close to known spammers",
    }[topic]
