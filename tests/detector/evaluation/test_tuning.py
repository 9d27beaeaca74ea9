import pytest

import enwalk
from detector.evaluation import tuning
from graphstore.runtime.progress import ignore_stage
from walker.plans import WalkPlan


@pytest.fixture
def search(project, fake_training, monkeypatch):
    """Return a function that tunes for so many seconds of the fake training's clock."""
    monkeypatch.setattr(tuning, "monotonic", lambda: fake_training.now)
    snapshot = project.snapshot()
    labels = snapshot.accounts.state["label"]
    return lambda seconds: tuning.tune_weights(snapshot, labels, WalkPlan(), seconds, ignore_stage)


@pytest.mark.parametrize("seconds", [40, 95, 300])
def test_the_search_keeps_to_its_budget(search, fake_training, seconds):
    result = search(seconds)
    assert fake_training.now <= seconds and len(result.search) >= seconds // 20


def test_a_budget_too_small_to_compare_is_refused(search):
    with pytest.raises(enwalk.EnwalkError, match=r"took 10 s.*budget of 80 s"):
        search(35)


def test_weights_that_won_by_luck_are_not_kept(search, fake_training):
    fake_training.auprc = lambda plan: 0.5 + (plan.weights != (1, 1, 1, 1)) * (0.1 if plan.seed < 2 else -0.01)
    result = search(300)
    assert (result.weights, len(result.rematches)) == ((1, 1, 1, 1), 2)


def test_on_a_bare_graph_only_the_success_rate_against_a_floor_is_tried():
    tried = list(tuning.candidates((1, 1, 1, 1), {"ct": 0, "fr": 1, "me": 0}, 0))
    assert sorted(sr / (sr + fr) if sr else 0 for _, sr, fr, _ in tried) == [0, 0.2, 0.8, 1]
