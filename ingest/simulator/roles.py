"""List the roles of simulated accounts. Each account varies widely around its role's averages."""

from typing import NamedTuple


class Role(NamedTuple):
    """A role holds the average behaviour of one kind of account.

    Attributes:
        name: The role's name in the table of truth.
        share: Its share of the spammers, or of the genuine accounts.
        lifetime: The days from arrival to silence: the mean for a spammer, and the median for any other account.
        lifetime_spread: The deviation of that, in days for a spammer, and of its logarithm for any other account.
        end_margin: The account arrives at least this many days before the end, which would cut its lifetime short.
        early: The probability that it is there almost from the start.
        aged: The probability that it was created long before its first event.
        foreign: The probability that it writes another language than English.
        in_circle: The probability that it works with others, in a campaign or in a harmless group that resembles one.
        popularity: How strongly it attracts follows, relative to an ordinary account.
        follows: The median number of follows that it would make in 180 days.
        strangers: The share of its follows that aim at whoever seems likely to follow back.
        follows_back: The probability that it returns a follow.
        unfollows: The probability that it drops a follow that was not returned.
        tweets: The median number of its tweets in a day.
        fraud: The probability that a tweet has a promotional or adult phrase.
        adult: The probability that such a phrase is an adult one.
        template: The probability that a tweet comes from one of a few templates.
        link: The probability that a tweet has a link.
        mention: The probability that a tweet mentions an account of the same community.
        hashtag: The probability that a tweet has a hashtag.
        celebrity: The probability that a tweet names a celebrity or a trending hashtag.
        repost: The probability that a tweet is a repost.
    """

    name: str
    share: float
    lifetime: float
    lifetime_spread: float = 1.0
    end_margin: float = 1
    early: float = 0.55
    aged: float = 0.75
    foreign: float = 0.2
    in_circle: float = 0.0
    popularity: float = 1.0
    follows: float = 14
    strangers: float = 0.12
    follows_back: float = 0.4
    unfollows: float = 0.06
    tweets: float = 0.25
    fraud: float = 0.07
    adult: float = 0.1
    template: float = 0.01
    link: float = 0.22
    mention: float = 0.35
    hashtag: float = 0.22
    celebrity: float = 0.12
    repost: float = 0.2


# fmt: off
# A spammer's lifetime is set above the paper's window, which runs only from the first tweet to the last one seen.
SPAMMERS = (
    Role("follow-flood", 0.5, lifetime=38, lifetime_spread=12, end_margin=22, aged=0.35, in_circle=0.75,
         popularity=0.5, follows=85, strangers=0.6, follows_back=0.5, unfollows=0.08,
         tweets=1.2, fraud=0.86, adult=0.25, template=0.45, link=0.7, mention=0.25, hashtag=0.4, celebrity=0.4,
         repost=0.1),
    Role("vigilant", 0.5, lifetime=147, lifetime_spread=23, end_margin=158, aged=0.65, in_circle=0.7, popularity=2.0,
         follows=26, strangers=0.42, follows_back=0.6, unfollows=0.9,
         tweets=0.5, fraud=0.34, adult=0.2, template=0.2, link=0.45, mention=0.3, hashtag=0.3, celebrity=0.2,
         repost=0.17),
)
GENUINE = (
    Role("ordinary", 0.55, lifetime=220, foreign=0.0),
    Role("non-English", 0.14, lifetime=220, foreign=1.0, follows=18, strangers=0.2, follows_back=0.6, link=0.3,
         hashtag=0.35),
    Role("marketer", 0.11, lifetime=150, aged=0.65, in_circle=0.4, popularity=1.5,
         follows=24, strangers=0.3, follows_back=0.6, unfollows=0.5,
         tweets=0.5, fraud=0.58, adult=0.02, template=0.25, link=0.6, mention=0.25, hashtag=0.4, celebrity=0.13,
         repost=0.12),
    Role("adult artist", 0.05, lifetime=170, in_circle=0.5, popularity=2.0, follows=18, strangers=0.2, unfollows=0.3,
         tweets=0.5, fraud=0.55, adult=0.85, template=0.03, link=0.5, hashtag=0.45),
    Role("feed bot", 0.05, lifetime=300, follows=4, follows_back=0.25,
         tweets=1.2, fraud=0.35, template=0.45, link=0.9, mention=0.05, hashtag=0.4, celebrity=0.05, repost=0.05),
    Role("newcomer", 0.10, lifetime=45, lifetime_spread=0.7, early=0.0, aged=0.1, popularity=0.5,
         follows=55, strangers=0.35, follows_back=0.65, unfollows=0.15,
         tweets=0.8, fraud=0.42, template=0.03, link=0.4, hashtag=0.35, celebrity=0.35, repost=0.25),
)
# fmt: on
ROLES = SPAMMERS + GENUINE
