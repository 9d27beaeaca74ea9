"""Folds batches of events into the store. Start at `apply`, in batches.py.

The stored graph depends only on the set of events, never on their order, batching or repetition, so a replay is always
safe. To that end, each kind of event has a rule that picks one winner among those that disagree. The newest event wins,
an undated one counts as the oldest, and at equal times the events' own values decide. Unfollows, deletes and erasures
are stored too, so that an older event which arrives later cannot undo them.

Every writer takes its locks in one order: a shard of the totals, then accounts by id, then any other record.
"""

from graphstore.reducer.batches import apply

__all__ = ["apply"]
