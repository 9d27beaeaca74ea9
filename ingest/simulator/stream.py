"""Run a scenario day by day, and write its events as JSON lines."""

import io
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from ingest.simulator.follows import FollowGenerator
from ingest.simulator.population import Ints, Population
from ingest.simulator.roles import ROLES
from ingest.simulator.scenario import DAY, Scenario
from ingest.simulator.tweets import TweetGenerator
from ingest.simulator.vocabulary import make_word

_START = np.datetime64("2020-01-01", "ms")
_CHUNK_LINES = 50_000


class Simulation:
    """A simulation gives the events that a platform would see, and the truth about each account.

    `truth` is a table of account, label, role and campaign. Evasions change what spammers do, never who the accounts
    are. All spammers take part in them, or only those among `evaders`.
    """

    def __init__(self, scenario: Scenario, evaders: Collection[str] | None = None) -> None:
        self.scenario = scenario
        rng, n = np.random.default_rng([scenario.seed, 0]), scenario.accounts
        self._people = people = Population(scenario, rng)
        self._ids = pl.Series(10**11 + rng.choice(9 * 10**11, n, replace=False)).cast(pl.String)
        self._handles = make_word(rng.integers(2**40, size=n), 3) + pl.Series(rng.permutation(n)).cast(pl.String)
        evading = people.spammer if evaders is None else people.spammer & self._ids.is_in(list(evaders)).to_numpy()
        self._evading = dict.fromkeys(scenario.evasions, evading)
        self._labels = pl.Series(["genuine", "spammer"]).gather(people.spammer.astype(np.int64))
        campaign = pl.Series(people.circle).set(pl.Series(~(people.spammer & people.in_circle)), None)
        self.truth = pl.select(
            account=self._ids,
            label=self._labels,
            role=pl.Series([role.name for role in ROLES]).gather(people.role),
            campaign="campaign-" + campaign.rank("dense").cast(pl.String),
        ).sort("account")

    def lines(self) -> Iterator[bytes]:
        """Yield the events as chunks of whole JSON lines, in time order. Every call gives the same stream."""
        for events in self._days():
            # The tables are cut at the same times, so that only one chunk of a day is held as text.
            seconds = np.sort(np.concatenate([part["time"].to_numpy() for part in events]))
            bounds = np.append(np.unique(seconds[::_CHUNK_LINES]), np.iinfo(np.int64).max)
            cuts = [pairwise(np.searchsorted(part["time"].to_numpy(), bounds).tolist()) for part in events]
            for spans in zip(*cuts, strict=True):
                chunk = pl.concat(_to_json(part[a:b]) for part, (a, b) in zip(events, spans, strict=True))
                buffer = io.BytesIO()
                lines = chunk.sort("second", maintain_order=True).select("line")
                lines.write_csv(buffer, include_header=False, quote_style="never")
                yield buffer.getvalue()

    def _days(self) -> Iterator[list[pl.DataFrame]]:
        """Yield each day's events as several tables, each of one shape and sorted by time."""
        people, rng = self._people, np.random.default_rng([self.scenario.seed, 1])
        follows = FollowGenerator(people, self._evading, rng)
        tweets = TweetGenerator(people, self._evading, self._handles, rng)
        degrees, tweet_count = np.zeros((2, people.size), np.int64), 0
        for day in range(self.scenario.days):
            new = np.flatnonzero(people.arrives // DAY == day)
            events = [self._profiles(people.arrives[new], new, degrees)]

            time, actor, target, change = follows.generate(day)
            for kind, rows in (("follow", change > 0), ("unfollow", change < 0)):
                events.append(self._events(kind, time[rows], actor[rows], target=self._ids.gather(target[rows])))
            ends = np.stack([target, actor])
            for degree, end in zip(degrees, ends, strict=True):
                np.add.at(degree, end, change)

            time, author, repost, text = tweets.generate(day)
            ids = pl.Series(tweet_count + 1 + np.argsort(np.argsort(time, kind="stable"))).cast(pl.String)
            tweet_count += len(time)
            for rows, flag in ((~repost, {}), (repost, {"repost": pl.lit(True)})):
                fields: dict[str, pl.Series | pl.Expr] = {"id": ids.filter(rows), "text": text.filter(rows), **flag}
                events.append(self._events("tweet", time[rows], author[rows], **fields))

            labelled = np.flatnonzero(people.labelled // DAY == day)
            label, source = self._labels.gather(labelled), pl.lit("simulator")
            events.append(self._events("label", people.labelled[labelled], labelled, label=label, source=source))

            # A count that fell is always reported, since a reader takes the larger of a profile and the degree.
            midnight = (day + 1) * DAY - 1
            changed = np.unique(ends[(change < 0) | (rng.random(ends.shape) < 0.1)])
            changed = changed[people.suspended[changed] > midnight]
            yield [*events, self._profiles(np.full(len(changed), midnight), changed, degrees)]

    def _profiles(self, time: Ints, accounts: Ints, degrees: Ints) -> pl.DataFrame:
        """Return profile events for these accounts. The rows of `degrees` are followers and following."""
        counts = {"followers": pl.Series(degrees[0, accounts]), "following": pl.Series(degrees[1, accounts])}
        handle, created = self._handles.gather(accounts), _iso(self._people.created[accounts])
        return self._events("profile", time, accounts, handle=handle, created=created, **counts)

    def _events(self, kind: str, time: Ints, accounts: Ints, **fields: pl.Series | pl.Expr) -> pl.DataFrame:
        """Return a table of events of one type by these accounts, sorted by time."""
        table = pl.DataFrame({"account": self._ids.gather(accounts), "time": time}).with_columns(**fields)
        return table.select(pl.lit(kind).alias("type"), pl.all()).sort("time", maintain_order=True)


def _to_json(events: pl.DataFrame) -> pl.DataFrame:
    """Return each event's time as `second`, and its JSON as `line`."""
    dated = events.with_columns(time=_iso(events["time"].to_numpy()))
    return dated.select(second=events["time"], line=pl.struct(pl.all()).struct.json_encode())


def _iso(seconds: Ints) -> pl.Series:
    """Return the simulator's times as ISO 8601 text."""
    return pl.Series(_START + seconds.astype("timedelta64[s]")).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
