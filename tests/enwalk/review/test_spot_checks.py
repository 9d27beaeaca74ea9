from threading import Event

import polars as pl
import pytest

from enwalk.alerting.policy import AlertPolicy
from enwalk.review import overview, spot_checks, verdicts
from enwalk.review.active_model import ActiveModel
from tests.enwalk.review.test_queue import listed


def test_spot_checks_are_mixed_into_the_queue_and_their_verdicts_estimate_recall(project):
    store, judge = project.store, ActiveModel.create(project.store, "m", project.models.load())
    for _ in range(2):
        spot_checks.draw(store, judge, 4, Event())
    items = listed(store, limit=50)
    assert [place for place, item in enumerate(items) if item.status == "spot check"] == [9, 19, 29, 39]
    checks = [item.account for item in items if item.status == "spot check"]
    free = project.export("accounts").filter(pl.col("label").is_null()).join(project.alerts(), on="account", how="anti")
    assert set(checks) <= set(free["account"])

    verdicts.judge(store, "spammer", [checks[0], *(item.account for item in items[:9])], "ann")
    verdicts.judge(store, "genuine", [*checks[1:], items[10].account], "ann")
    threshold = AlertPolicy().threshold(judge.model)
    found = store.read(lambda tx: overview.overview(tx, project.status(), judge.model, threshold))
    assert found.recall.estimate == pytest.approx(9 / (9 + len(free) / 4))
    # Wilson's interval for 1 of 4 is 0.0456 to 0.6994.
    assert (found.recall.low, found.recall.high) == pytest.approx(
        [9 / (9 + len(free) * p) for p in (0.6994, 0.0456)], 0.01
    )
    assert found.sent_precision == overview.Precision(9, 1, 0.9)
    assert found.flagged[-1].sent + found.flagged[-1].queued == found.waiting + 10
    assert found.chosen.precision >= 0.9 > found.choices[-1].precision
