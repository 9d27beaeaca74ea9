"""Finding an account by an address such as Ann@Example.social, which the store keeps in lower case."""

import polars as pl

from graphstore.store import Transaction

_ADDRESS = r"^@?[^@\s]+@[^@\s]+$"


def resolve(tx: Transaction, ids: pl.Series, unseen_too: bool = False) -> pl.Series:
    """Return the ids as typed, except for an address that names an account only once it is folded to lower case.

    With `unseen_too`, an address is also folded if it names no account either way.
    """
    folded = ids.str.strip_prefix("@").str.to_lowercase()
    doubtful = ids.str.contains(_ADDRESS) & (folded != ids)
    if not doubtful.any():
        return ids
    known = tx.accounts(pl.concat([ids.filter(doubtful), folded.filter(doubtful)]).unique())["id"].implode()
    return folded.zip_with(doubtful & ~ids.is_in(known) & (folded.is_in(known) | unseen_too), ids)
