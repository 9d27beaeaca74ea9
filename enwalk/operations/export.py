"""Exports the store's content as tables, a page at a time.

No column of accounts or follows depends on the order in which events arrived.
"""

from collections.abc import Iterator

import polars as pl

from enwalk.output.files import FilePath, create_output, write_csv
from graphstore import dynamics
from graphstore.accounts.state import TWEET_COUNTS
from graphstore.columns import Array, is_placeholder_time
from graphstore.graph_reader import GraphReader
from graphstore.records import rejects
from graphstore.runtime.errors import require
from graphstore.store import RELATIONSHIP, Store


def accounts(store: Store) -> Iterator[pl.DataFrame]:
    """Yield a table with a row for each account."""
    known = GraphReader(store).accounts
    state = known.state

    def times(values: Array) -> pl.Series:
        return pl.Series(values.copy()).set(pl.Series(is_placeholder_time(values)), None).cast(pl.Datetime("us", "UTC"))

    yield pl.DataFrame(
        {
            "account": known.ids,
            "followers": known.followers,
            "following": known.following,
            "tweets": state["tweets"],
            "fraud_tweets": state["fraud_tweets"],
            "active_days": known.days.sizes,
            "activity_window": known.activity_window.round(3),
            "success_rate": known.success_rate.round(6),
            "fraudulence": known.fraudulence.round(6),
            "duplicate_tweets": known.duplicate_tweets,
            **{name: state[name] for name in TWEET_COUNTS if name not in ("tweets", "fraud_tweets", "worded_tweets")},
            **{name: state[name] for name in ("in_degree", "out_degree", "unfollows")},
            **{name: times(state[name]) for name in ("first_tweet", "last_tweet", "created")},
            "handle": known.handles,
            "label": known.labels,
        }
    )


def follows(store: Store) -> Iterator[pl.DataFrame]:
    """Yield the follows with their dynamics. The first page is empty, so that there always is one."""
    yield _with_dynamics(pl.DataFrame(schema=RELATIONSHIP))
    yield from map(_with_dynamics, GraphReader(store).follows("dynamics"))


def rejected(store: Store) -> Iterator[pl.DataFrame]:
    """Yield the rejected events with their places and reasons. The first page is empty, so that there always is one."""
    schema = {"source": pl.String, "position": pl.Int64, "reason": pl.String, "payload": pl.String}
    yield pl.DataFrame(schema=schema)
    for page in rejects.REJECTS.pages(store):
        rows = [(r.source, r.position, r.reason, r.payload.decode(errors="backslashreplace")) for r in page.values()]
        yield pl.DataFrame(rows, schema=schema, orient="row")


TABLES = {"accounts": accounts, "follows": follows, "rejects": rejected}


def export(store: Store, table: str, out: FilePath | None) -> pl.DataFrame | None:
    """Write one of TABLES to a file as CSV, or with no file return it."""
    require(table in TABLES, "The table", "accounts, follows or rejects", table)
    if out is None:
        return pl.concat(TABLES[table](store))
    with create_output(out) as file:
        write_csv(file, TABLES[table](store))
    return None


def _with_dynamics(edges: pl.DataFrame) -> pl.DataFrame:
    values = dict(zip(dynamics.NAMES, dynamics.unpack(edges["dynamics"]).T, strict=True))
    return edges.select("follower", "followed", **values).sort("follower", "followed")
