import json

import pytest

from enwalk.studies.replay import RULES


@pytest.mark.slow
def test_a_replay_reports_detection_over_time(run, world):
    stream, truth = world[0].parent / "all.jsonl", world[0].parent / "truth.csv"
    options = "--warm-up-days", 35, "--retrain-days", 15, "--step-hours", 48
    found = json.loads(run("evaluate", "replay", stream, "--truth", truth, *options, "--json").stdout)
    assert found["trainings"] == 2
    assert found["recall_at_target"]["enwalk"] > max(found["recall_at_target"][rule] for rule in RULES)
    assert found["precision"] > 0.7
    assert 0 < found["tweets_after_alert"] < 1
