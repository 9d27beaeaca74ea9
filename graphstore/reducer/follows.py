"""Folds follows and unfollows into relationships.

Of all events from one account about another, the newest wins, and at equal times an unfollow wins.

On some platforms, such as Bluesky, a follow has a *key* of its own, and an unfollow names only that key. Either may
arrive first, so each key has a record of what is known about it. Once a record has both a target and an unfollow, it
implies an ordinary unfollow of that target.

The column `pair` identifies a relationship within one transaction. It packs the rows of the follower and of the followed
account in `LockedAccounts` into one integer, which is quicker to sort and join by than two ids.
"""

from collections import defaultdict

import msgspec
import numpy as np
import polars as pl

from graphstore import dynamics
from graphstore.accounts.state import widen_time_range
from graphstore.batch import FOLLOW
from graphstore.columns import UNDATED, Array
from graphstore.records.collection import RecordCollection, account_key, in_key_prefix
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import RELATIONSHIP, Conflict, Transaction


class FollowKey(msgspec.Struct):
    """This record says whom an account followed under one key, and when it last unfollowed that key."""

    targets: list[str] = []
    unfollowed: int | None = None


KEYS = RecordCollection("follow key", FollowKey, accounts=in_key_prefix)
"""An erased account must also leave the `targets` of other accounts' keys, which `erase` sees to."""


def read_keys(tx: Transaction, events: pl.DataFrame) -> dict[str, FollowKey]:
    """Return the stored records of the keys that these events name."""
    keyed = events.drop_nulls("key").select("follower", "key").unique()
    return KEYS.get(tx, [account_key(account, key) for account, key in keyed.iter_rows()])


def reduce(locked: LockedAccounts, events: pl.DataFrame, keys_before_lock: dict[str, FollowKey]) -> None:
    """Store these FOLLOW rows, and update the degrees. `keys_before_lock` is what `read_keys` gave for them."""
    if events.is_empty():
        return
    state = locked.accounts.state
    events = events.with_columns(pl.col("time").fill_null(UNDATED))
    follows = events.filter("live")
    widen_time_range(state, "first_follow", "last_follow", locked.rows(follows["follower"]), follows["time"].to_numpy())

    # Find the batch's winning event for each pair.
    implied = _reduce_keys(locked, events.drop_nulls("key"), keys_before_lock)
    events = _with_pairs(locked, pl.concat([events.drop_nulls("followed"), implied]))
    events = events.filter(~state["erased"][_rows(events)[1]])
    newest = events.sort("pair", "time", "live", descending=[False, True, False])
    newest = newest.filter(pl.col("pair").ne_missing(pl.col("pair").shift()))

    # Put the stored relationship beside it. Most are new, and the accounts' counts often show that without a query.
    follower, followed = _rows(newest)
    may_exist = (state["out_degree"][follower] + state["unfollows"][follower] > 0) & ~locked.created[followed]
    stored = _with_pairs(locked, locked.tx.relationships(newest.filter(may_exist).select("follower", "followed")))
    old = stored.select("pair", "keys", old_time=pl.col("time").fill_null(UNDATED), old_live="live")
    newest = newest.join(old, on="pair", how="left", maintain_order="left")
    newest = newest.join(_merged_keys(events, stored), on="pair", how="left", maintain_order="left")

    # Replace the relationships that lose to the event, or that gain a key.
    time, old_time, live, old_live = (pl.col(name) for name in ("time", "old_time", "live", "old_live"))
    wins = old_live.is_null() | (time > old_time) | ((time == old_time) & old_live & ~live)
    changed = newest.filter(wins | pl.col("new_keys").is_not_null()).with_columns(
        time=pl.when(wins).then(time).otherwise(old_time).replace(UNDATED, None),
        live=pl.when(wins).then(live).otherwise(old_live),
        keys=pl.coalesce("new_keys", "keys"),
    )
    _remove(locked, stored.join(changed, on="pair", how="semi"))
    _count(locked, changed, +1)
    values = dynamics.dynamics(locked.accounts, *_rows(changed))
    locked.tx.add_relationships(changed.with_columns(dynamics=dynamics.pack(values)).select(RELATIONSHIP.names()))


def erase(locked: LockedAccounts, relationships: pl.DataFrame) -> None:
    """Remove these relationships, and take the followed account's id out of the records of their keys."""
    _remove(locked, _with_pairs(locked, relationships))
    removed = defaultdict(set)
    for follower, followed, names in relationships.drop_nulls("keys")["follower", "followed", "keys"].iter_rows():
        for name in msgspec.json.decode(names):
            removed[account_key(follower, name)].add(followed)
    keys = KEYS.get(locked.tx, removed)
    for name, key in keys.items():
        key.targets = [target for target in key.targets if target not in removed[name]]
    _save_keys(locked.tx, keys)


def _with_pairs(locked: LockedAccounts, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pair=locked.rows(frame["follower"]) << 32 | locked.rows(frame["followed"]))


def _rows(frame: pl.DataFrame) -> tuple[Array, Array]:
    """Unpack the column `pair` into the rows of the followers and of the followed accounts."""
    return np.divmod(frame["pair"].to_numpy(), 2**32)


def _remove(locked: LockedAccounts, relationships: pl.DataFrame) -> None:
    locked.tx.remove_relationships(relationships)
    _count(locked, relationships, -1)


def _count(locked: LockedAccounts, relationships: pl.DataFrame, sign: int) -> None:
    """Add these relationships to their accounts' counts and to the totals, or subtract them if `sign` is -1."""
    state, live = locked.accounts.state, relationships["live"].to_numpy()
    follower, followed = _rows(relationships)
    for name, rows in (("out_degree", follower[live]), ("in_degree", followed[live]), ("unfollows", follower[~live])):
        state[name] += sign * np.bincount(rows, minlength=len(state))
    locked.totals.add(follows=sign * int(live.sum()))


def _reduce_keys(locked: LockedAccounts, events: pl.DataFrame, keys_before_lock: dict[str, FollowKey]) -> pl.DataFrame:
    """Record what these events say about their keys, and return the unfollows that the records then imply."""
    keys = read_keys(locked.tx, events)
    if any(key != keys_before_lock.get(name) for name, key in keys.items()):
        raise Conflict  # A key may have gained a target that is not locked.
    erased = set(locked.erased_ids)
    owners = {}
    for follower, followed, time, live, name in events.iter_rows():
        key = keys.setdefault(account_key(follower, name), FollowKey())
        owners[account_key(follower, name)] = follower
        if followed is not None and followed not in erased:
            key.targets = sorted({*key.targets, followed})
        if not live:
            key.unfollowed = time if key.unfollowed is None else max(time, key.unfollowed)
    _save_keys(locked.tx, {name: key for name, key in keys.items() if key != keys_before_lock.get(name)})
    implied = [
        (owners[name], target, key.unfollowed, False, None)
        for name, key in keys.items()
        if key.unfollowed is not None
        for target in key.targets
    ]
    return pl.DataFrame(implied, schema=FOLLOW, orient="row")


def _merged_keys(events: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Return all keys of each pair that gained one. A relationship lists them so that `erase` finds their records."""
    before = {pair: msgspec.json.decode(keys) for pair, keys in stored.select("pair", "keys").drop_nulls().iter_rows()}
    merged = [
        (pair, msgspec.json.encode(sorted({*keys, *before.get(pair, ())})).decode())
        for pair, keys in events.drop_nulls("key").group_by("pair").agg("key").iter_rows()
        if not set(keys).issubset(before.get(pair, ()))
    ]
    return pl.DataFrame(merged, schema={"pair": pl.Int64, "new_keys": pl.String}, orient="row")


def _save_keys(tx: Transaction, keys: dict[str, FollowKey]) -> None:
    KEYS.put(tx, {name: None if key == FollowKey() else key for name, key in keys.items()}, check_erased=False)
