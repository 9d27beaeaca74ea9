"""The kinds of account, and how each behaves on average. Every account strays widely from its role."""

from typing import NamedTuple


class Role(NamedTuple):
    name: str
    share: float  # of its class
    life: float  # days from arrival to silence: a spammer's mean, and anyone else's median
    life_spread: float = 1.0  # a spammer's deviation in days, and that of the logarithm for anyone else
    room: float = 1  # it arrives at least this many days before the end, which would cut its career short
    early: float = 0.55  # chance to be there almost from the start
    aged: float = 0.75  # chance that the account is older than its first event
    foreign: float = 0.2
    in_circle: float = 0.0  # chance to work with others: a campaign, or a harmless circle that resembles one
    fame: float = 1.0
    # Follows
    follows: float = 14  # the median, had it stayed for 180 days
    strangers: float = 0.12  # share of them aimed at whoever seems likely to follow back
    follows_back: float = 0.4
    prunes: float = 0.06  # chance to drop a follow that was not returned
    # Tweets: the median number a day, then the chance that one has each trait
    tweets: float = 0.25
    fraud: float = 0.07
    adult: float = 0.1  # of the fraud tweets
    stock: float = 0.01  # drawn from a few templates
    link: float = 0.22
    mention: float = 0.35
    hashtag: float = 0.22
    celebrity: float = 0.12
    repost: float = 0.2


# fmt: off
# A spammer's life is set above the paper's window, which runs only from the first tweet to the last one seen.
SPAMMERS = (
    Role("follow-flood", 0.5, life=38, life_spread=12, room=22, aged=0.35, in_circle=0.75, fame=0.5,
         follows=85, strangers=0.6, follows_back=0.5, prunes=0.08,
         tweets=1.2, fraud=0.86, adult=0.25, stock=0.45, link=0.7, mention=0.25, hashtag=0.4, celebrity=0.4,
         repost=0.1),
    Role("vigilant", 0.5, life=147, life_spread=23, room=158, aged=0.65, in_circle=0.7, fame=2.0,
         follows=26, strangers=0.42, follows_back=0.6, prunes=0.9,
         tweets=0.5, fraud=0.34, adult=0.2, stock=0.2, link=0.45, mention=0.3, hashtag=0.3, celebrity=0.2,
         repost=0.17),
)
GENUINE = (
    Role("ordinary", 0.55, life=220, foreign=0.0),
    Role("non-English", 0.14, life=220, foreign=1.0, follows=18, strangers=0.2, follows_back=0.6, link=0.3,
         hashtag=0.35),
    Role("marketer", 0.11, life=150, aged=0.65, in_circle=0.4, fame=1.5,
         follows=24, strangers=0.3, follows_back=0.6, prunes=0.5,
         tweets=0.5, fraud=0.58, adult=0.02, stock=0.25, link=0.6, mention=0.25, hashtag=0.4, celebrity=0.13,
         repost=0.12),
    Role("adult artist", 0.05, life=170, in_circle=0.5, fame=2.0, follows=18, strangers=0.2, prunes=0.3,
         tweets=0.5, fraud=0.55, adult=0.85, stock=0.03, link=0.5, hashtag=0.45),
    Role("feed bot", 0.05, life=300, follows=4, follows_back=0.25,
         tweets=1.2, fraud=0.35, stock=0.45, link=0.9, mention=0.05, hashtag=0.4, celebrity=0.05, repost=0.05),
    Role("newcomer", 0.10, life=45, life_spread=0.7, early=0.0, aged=0.1, fame=0.5,
         follows=55, strangers=0.35, follows_back=0.65, prunes=0.15,
         tweets=0.8, fraud=0.42, stock=0.03, link=0.4, hashtag=0.35, celebrity=0.35, repost=0.25),
)
# fmt: on
ROLES = SPAMMERS + GENUINE
