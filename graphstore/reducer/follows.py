"""Follows and unfollows, by target or by key."""

from collections import defaultdict

import msgspec
import numpy as np
import polars as pl

from graphstore import dynamics
from graphstore.accounts.state import widen_time_range
from graphstore.batch import FOLLOW
from graphstore.columns import UNDATED
from graphstore.records.backend import account_key
from graphstore.records.collection import RecordCollection, in_key_prefix
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import PAIR, Conflict, Transaction


class Key(msgspec.Struct):
    """Whom an account followed under one key, and when it last unfollowed that key."""

    targets: list[str] = []
    unfollowed: int | None = None


KEYS = RecordCollection("follow key", Key, accounts=in_key_prefix)
"""An erased account also leaves the `targets` of other accounts' keys, which `unbind_keys` finds from its follows."""


def look_up_keys(tx: Transaction, events: pl.DataFrame) -> dict[str, Key]:
    keyed = events.drop_nulls("key").select("follower", "key").unique()
    return KEYS.get(tx, [account_key(account, key) for account, key in keyed.iter_rows()])


def targets_of(keys: dict[str, Key]) -> pl.Series:
    return pl.Series([target for key in keys.values() for target in key.targets], dtype=pl.String)


def reduce(claim: LockedAccounts, events: pl.DataFrame, keys_before_lock: dict[str, Key]) -> None:
    if events.is_empty():
        return
    state = claim.accounts.state
    events = events.with_columns(pl.col("time").fill_null(UNDATED))
    follows = events.filter("live")
    widen_time_range(state, "first_follow", "last_follow", claim.rows(follows["follower"]), follows["time"].to_numpy())

    events = pl.concat([events.drop_nulls("followed"), _reduce_keys(claim, events, keys_before_lock)])
    a, b = claim.rows(events["follower"]), claim.rows(events["followed"])
    events = events.with_columns(pair=a << 32 | b).filter(~state["erased"][b])
    # The newest event wins, and a tie goes to the unfollow.
    pairs = events.sort("pair", "time", "live", descending=[False, True, False])
    pairs = pairs.filter(pl.col("pair").ne_missing(pl.col("pair").shift()))

    a, b = np.divmod(pairs["pair"].to_numpy(), 2**32)
    may_exist = (state["out_degree"][a] + state["unfollows"][a] > 0) & ~claim.created[b]
    stored = claim.tx.pairs(pairs.filter(may_exist).select("follower", "followed"))
    stored = stored.with_columns(pair=claim.rows(stored["follower"]) << 32 | claim.rows(stored["followed"]))
    was = stored.select("pair", "keys", time_was=pl.col("time").fill_null(UNDATED), live_was="live")
    pairs = pairs.join(was, on="pair", how="left", maintain_order="left")
    pairs = pairs.join(_merged_keys(events, stored), on="pair", how="left", maintain_order="left")

    time, time_was, live, live_was = (pl.col(name) for name in ("time", "time_was", "live", "live_was"))
    wins = live_was.is_null() | (time > time_was) | (time == time_was) & live_was & ~live
    pairs = pairs.filter(wins | pl.col("new_keys").is_not_null()).with_columns(
        time=pl.when(wins).then(time).otherwise(time_was).replace(UNDATED, None),
        live=pl.when(wins).then(live).otherwise(live_was),
        keys=pl.coalesce("new_keys", "keys"),
    )
    remove(claim, stored.join(pairs, on="pair", how="semi"))
    _count(claim, pairs, +1)
    values = dynamics.dynamics(claim.accounts, *np.divmod(pairs["pair"].to_numpy(), 2**32))
    claim.tx.add_pairs(pairs.with_columns(dynamics=dynamics.pack(values)).select(PAIR.names()))


def remove(claim: LockedAccounts, pairs: pl.DataFrame) -> None:
    claim.tx.remove_pairs(pairs.select("follower", "followed"))
    _count(claim, pairs, -1)


def unbind_keys(tx: Transaction, pairs: pl.DataFrame) -> None:
    """Take the followed account's id out of the keys under which these pairs were followed."""
    gone = defaultdict(set)
    for follower, followed, keys in pairs.drop_nulls("keys").select("follower", "followed", "keys").iter_rows():
        for name in msgspec.json.decode(keys):
            gone[account_key(follower, name)].add(followed)
    keys = KEYS.get(tx, gone)
    for name, key in keys.items():
        key.targets = [target for target in key.targets if target not in gone[name]]
    _save(tx, keys)


def _count(claim: LockedAccounts, pairs: pl.DataFrame, sign: int) -> None:
    state, live = claim.accounts.state, pairs["live"].to_numpy()
    if "pair" in pairs:
        a, b = np.divmod(pairs["pair"].to_numpy(), 2**32)
    else:
        a, b = claim.rows(pairs["follower"]), claim.rows(pairs["followed"])
    for name, rows in (("out_degree", a[live]), ("in_degree", b[live]), ("unfollows", a[~live])):
        state[name] += sign * np.bincount(rows, minlength=len(state))
    claim.ledger.add(follows=sign * int(live.sum()))


def _reduce_keys(claim: LockedAccounts, events: pl.DataFrame, keys_before_lock: dict[str, Key]) -> pl.DataFrame:
    """Record what the events say of their keys, and return the unfollows that this implies."""
    keyed = events.drop_nulls("key")
    keys = look_up_keys(claim.tx, keyed)
    if any(key != keys_before_lock.get(name) for name, key in keys.items()):
        raise Conflict
    erased = set(claim.accounts.ids.filter(claim.accounts.state["erased"].copy()))
    owners = {}
    for follower, followed, time, live, name in keyed.iter_rows():
        key = keys.setdefault(account_key(follower, name), Key())
        owners[account_key(follower, name)] = follower
        if followed is not None and followed not in erased:
            key.targets = sorted({*key.targets, followed})
        if not live:
            key.unfollowed = time if key.unfollowed is None else max(time, key.unfollowed)
    _save(claim.tx, {name: key for name, key in keys.items() if key != keys_before_lock.get(name)})
    implied = [
        (owners[name], target, key.unfollowed, False, None)
        for name, key in keys.items()
        if key.unfollowed is not None
        for target in key.targets
    ]
    return pl.DataFrame(implied, schema=FOLLOW, orient="row")


def _merged_keys(events: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """All the keys of each pair that gained one. A pair keeps them so that an erasure can find their records."""
    before = {pair: msgspec.json.decode(keys) for pair, keys in stored.select("pair", "keys").drop_nulls().iter_rows()}
    merged = [
        (pair, msgspec.json.encode(sorted({*keys, *before.get(pair, ())})).decode())
        for pair, keys in events.drop_nulls("key").group_by("pair").agg("key").iter_rows()
        if not set(keys).issubset(before.get(pair, ()))
    ]
    return pl.DataFrame(merged, schema={"pair": pl.Int64, "new_keys": pl.String}, orient="row")


def _save(tx: Transaction, keys: dict[str, Key]) -> None:
    KEYS.put(tx, {name: None if key == Key() else key for name, key in keys.items()}, check_erased=False)
