import json

import networkx
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC, LinearSVC

from detector.evaluation import node_classes
from detector.evaluation.classifiers import CLASSIFIERS, PENALTIES, Task
from enwalk import EnwalkError
from enwalk.studies import reports
from enwalk.studies.classifiers import evaluate_classifiers

QUICK = {"p": [1], "q": [1], "threads": 1}


def l1(penalty):
    return LogisticRegression(C=1 / penalty, l1_ratio=1, solver="saga", tol=1e-4, max_iter=5000, random_state=0)


PLAIN = {
    "ridge": RidgeClassifier,
    "multinomial L1 logistic": l1,
    "linear SVC": lambda penalty: LinearSVC(C=1 / penalty, intercept_scaling=100, tol=1e-8),
    "RBF SVC": lambda penalty: SVC(C=1 / penalty, gamma="auto"),
    "one-vs-rest L1 logistic": lambda penalty: OneVsRestClassifier(l1(penalty)),
    "nearest centroid": lambda penalty: NearestCentroid(shrink_threshold=penalty),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_decides_as_scikit_learns_plain_fit_does(name):
    x, y = make_classification(1200, 12, n_informative=6, n_classes=4, random_state=0)
    x = x / 4 + 0.2
    scores = CLASSIFIERS[name](Task(x[:200], np.eye(4, dtype=bool)[y[:200]], x[200:], False), PENALTIES)
    for penalty, own in zip(PENALTIES, scores, strict=True):
        assert (own.argmax(axis=1) == PLAIN[name](penalty).fit(x[:200], y[:200]).predict(x[200:])).mean() >= 0.985


def test_the_measures_by_hand():
    truth, guess = np.eye(4, dtype=bool)[[0, 0, 0, 1]], np.eye(4, dtype=bool)[[0, 0, 1, 1]]
    found = node_classes.measured(truth, guess)
    assert (found.accuracy, found.micro_f1, found.macro_precision) == (0.75, 0.75, 0.75)
    assert (found.macro_recall, found.macro_f1) == pytest.approx((5 / 6, (0.8 + 2 / 3) / 2))


@pytest.fixture
def caves(tmp_path):
    """Three groups of thirty, as files."""
    graph = networkx.planted_partition_graph(3, 30, 0.4, 0.01, seed=0)
    (tmp_path / "<b>edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in graph.edges))
    rows = "".join(f"{node};c{node // 30}\n" for node in graph)
    (tmp_path / "classes.csv").write_text(f"Our topics\n\nNode;Class\n{rows}loner;rare\n")
    return graph, tmp_path / "<b>edges.csv", tmp_path / "classes.csv"


def test_a_stopped_study_resumes_to_the_same_report(caves, tmp_path):
    (_, *files), out, sizes = caves, tmp_path / "report.html", []
    options = QUICK | {"p": [0.5, 1]}

    def stop(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate_classifiers(*files, out, **options, progress=lambda *_: stop)
    assert not out.exists()
    study = evaluate_classifiers(*files, out, **options, progress=lambda _, size: sizes.append(size) or bool)
    assert sizes[-1] == 1
    assert study == evaluate_classifiers(*files, **options | {"threads": 2})
    assert (study.nodes, study.classes, study.unlinked, len(study.cells)) == (91, 4, 1, 12)
    for honest, papers in zip(study.chosen_on_training, study.chosen_on_test, strict=True):
        assert 0.9 < honest.test.accuracy <= papers.test.accuracy and honest.validation >= papers.validation

    page = out.read_text()
    assert page.count("data:image/svg+xml") == 2 and "<b>" not in page and "://" not in page
    assert len(json.loads(out.with_suffix(".json").read_text())["cells"]) == 12
    assert not list(tmp_path.glob("*unfinished*"))
    reports.check_place(out)


def test_a_report_never_replaces_someone_elses_json(caves, tmp_path):
    (tmp_path / "events.json").write_text('{"type": "follow"}')
    with pytest.raises(EnwalkError, match=r"would replace .*events\.json"):
        evaluate_classifiers(*caves[1:], tmp_path / "events.html")


def test_nodes_may_have_several_classes(caves):
    graph = caves[0]
    study = evaluate_classifiers(
        graph, {node: ["all", node // 30] + ["first"] * (node < 30) for node in graph}, **QUICK
    )
    assert study.multi_label and min(cell.test.micro_f1 for cell in study.cells) > 0.9


def test_random_classes_are_not_learned(caves):
    graph = caves[0]
    study = evaluate_classifiers(graph, dict(enumerate(np.random.default_rng(0).integers(3, size=90))), **QUICK)
    assert max(cell.test.accuracy for cell in study.cells) < 0.55


@pytest.mark.parametrize(
    ("classes", "options", "cause"),
    [
        ({f"n{node}": node % 2 for node in range(90)}, {}, "0 of the 90 nodes"),
        (dict.fromkeys(range(90), "same"), {}, "from 2 to 500 classes"),
        ({}, {"p": [0]}, "p must be above 0"),
        ({}, {"out": "report.pdf"}, "ends in .html"),
        ({}, {"out": "no/such/folder/report.html"}, "cannot be written"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(caves, classes, options, cause):
    with pytest.raises(EnwalkError, match=cause):
        evaluate_classifiers(caves[0], classes, **options)
