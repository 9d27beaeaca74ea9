import numpy as np
import polars as pl

from enwalk.alerting import history
from graphstore.columns import DAY


def test_the_history_keeps_the_last_noteworthy_score_of_each_day(sqlite):
    for time, score in [(1, 0.5), (2, 0.6), (DAY, 0.01), (2 * DAY, 0.7)]:
        sqlite.write(lambda tx: history.record(tx, pl.Series(["a"]), np.array([score]), 0.1, time))  # noqa: B023
    assert sqlite.read(lambda tx: history.SCORES.one(tx, "a")) == [(2, 0.6), (2 * DAY, 0.7)]
