from datetime import UTC, datetime

import pytest

import enwalk
from detector.registry.last_training import LastTraining
from enwalk.service.schedule import Schedule


def test_when_a_retraining_is_due():
    hour, last = 3_600 * 10**6, LastTraining(0, 1_000, 10_000)
    assert not Schedule("6h", 200).is_due(last, LastTraining(5 * hour, 1_199, 10_000))
    assert Schedule("6h", 200).is_due(last, LastTraining(5 * hour, 1_200, 10_000))
    assert Schedule("0 3 * * *", 200).is_due(last, made_up := LastTraining(99 * hour + 1, 1_000, 10_000))
    assert not Schedule("0 3 * * *", 200).is_due(made_up, LastTraining(110 * hour, 1_000, 10_000))
    assert Schedule("0 3 * * mon", 1).after(datetime(2024, 1, 2, tzinfo=UTC)) == datetime(2024, 1, 8, 3, tzinfo=UTC)
    with pytest.raises(enwalk.EnwalkError, match="cron"):
        Schedule("often", 1)
