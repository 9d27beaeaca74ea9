import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_score

import enwalk
from detector.ensemble.metrics import precision_at
from detector.features.graph_view import GraphView
from detector.training import pipeline
from detector.training.examples import choose_examples
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.snapshot import Snapshot
from tests.support.events import follow, ingest, tweet
from walker.plans import WalkPlan


def trained(snapshot, labels):
    model, _ = pipeline.train(snapshot, labels, WalkPlan(walks=3, threads=1))
    return model.report, model.predict(model.graph_view(snapshot)).scores


@pytest.fixture
def half(simulated):
    """The snapshot, the truth, and true labels for half of the accounts."""
    snapshot, truth = simulated
    spammer = (truth["label"] == "spammer").to_numpy()
    return snapshot, spammer, np.where(np.arange(len(spammer)) % 2, np.where(spammer, SPAMMER, GENUINE), 0)


def test_with_both_classes_it_ranks_well_is_calibrated_and_reports_honestly(half):
    snapshot, spammer, labels = half
    report, scores = trained(snapshot, labels)
    spammer, scores = spammer[labels == 0], scores[labels == 0]
    assert report.basis == "probability"
    assert average_precision_score(spammer, scores) > 0.75
    assert report.auprc == pytest.approx(average_precision_score(spammer, scores), abs=0.12)
    assert scores.mean() == pytest.approx(spammer.mean(), abs=0.04)
    assert spammer[scores > 0.8].mean() > 0.8


def test_with_only_spammers_labelled_it_finds_the_others(half):
    snapshot, spammer, labels = half
    report, scores = trained(snapshot, np.where(labels == SPAMMER, SPAMMER, 0))
    assert report.basis == "lower bound"
    assert roc_auc_score(spammer[labels != SPAMMER], scores[labels != SPAMMER]) > 0.88


def test_the_unlabelled_give_way_to_genuine_labels_gradually(simulated):
    snapshot, truth = simulated
    graph, spammer = GraphView.from_snapshot(snapshot), (truth["label"] == "spammer").to_numpy()

    def presumed(verdicts):
        labels = np.where(spammer, SPAMMER, 0)
        labels[np.flatnonzero(~spammer)[:verdicts]] = GENUINE
        found = choose_examples(graph, labels, np.random.default_rng(0))
        return found.weight[found.presumed].max(initial=0)

    assert 1 == presumed(0) > presumed(3) > 0.98 > presumed(40) > presumed(200) > presumed(500) == 0


def test_with_no_labels_it_ranks_by_behaviour(simulated):
    snapshot, truth = simulated
    report, scores = trained(snapshot, np.zeros(len(truth)))
    assert (report.basis, report.auprc) == ("rank", None)
    assert (truth[np.argsort(-scores)[:100]]["label"] == "spammer").mean() > 0.6


def test_with_no_labels_one_sign_alone_accuses_nobody(sqlite):
    posts = [tweet(who, str(n), f"nsfw {n}") for who in ("artist", "both") for n in range(40)]
    ingest(sqlite, *posts, *(follow(who, f"star{n}") for who in ("eager", "both") for n in range(200)))
    snapshot = Snapshot.read(sqlite)
    artist, both, eager = trained(snapshot, np.zeros(len(snapshot.accounts)))[1][:3]
    assert max(artist, eager) < 0.1 < 0.8 < both


def test_shuffled_labels_score_at_chance_so_nothing_leaks(half):
    snapshot, _, labels = half
    report, scores = trained(snapshot, np.random.default_rng(0).permutation(labels))
    assert report.roc_auc == pytest.approx(0.5, abs=0.09)
    assert not report.beats_chance
    assert np.ptp(scores) < 1e-9


def test_it_is_a_scikit_learn_estimator(simulated):
    snapshot, truth = simulated
    ids, labels = truth["account"].to_list(), truth["label"].to_list()
    assert min(cross_val_score(enwalk.Detector(snapshot), ids, labels, cv=2, scoring="roc_auc")) > 0.9


def test_precision_at_the_top_shares_tied_places_and_counts_weights():
    spammer, scores = np.array([1, 1, 0, 0, 1], bool), np.array([9, 5, 5, 1, 0])
    assert precision_at(2, spammer, scores, np.ones(5)) == 1.5 / 2
    assert precision_at(100, spammer, scores, np.array([1, 1, 1, 200, 1])) == 2 / 100
