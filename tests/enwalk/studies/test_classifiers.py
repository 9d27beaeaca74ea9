import json

import networkx
import numpy as np
import pytest

from enwalk import EnwalkError
from enwalk.studies.classifiers import evaluate_classifiers
from enwalk.studies.reports.files import check_report_path

QUICK = {"p": [1], "q": [1], "threads": 1}


@pytest.fixture
def communities(tmp_path):
    """Return a graph of three communities of thirty nodes, and its files of edges and classes."""
    graph = networkx.planted_partition_graph(3, 30, 0.4, 0.01, seed=0)
    (tmp_path / "<b>edges.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in graph.edges))
    rows = "".join(f"{node};c{node // 30}\n" for node in graph)
    (tmp_path / "classes.csv").write_text(f"Our topics\n\nNode;Class\n{rows}loner;rare\n")
    return graph, tmp_path / "<b>edges.csv", tmp_path / "classes.csv"


def test_a_stopped_study_resumes_to_the_same_report(communities, tmp_path):
    (_, *files), out, sizes = communities, tmp_path / "report.html", []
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
    for on_training, on_test in zip(study.chosen_on_training, study.chosen_on_test, strict=True):
        assert 0.9 < on_training.test.accuracy <= on_test.test.accuracy and on_training.validation >= on_test.validation

    page = out.read_text()
    assert page.count("data:image/svg+xml") == 2 and "<b>" not in page and "://" not in page
    assert len(json.loads(out.with_suffix(".json").read_text())["cells"]) == 12
    assert not list(tmp_path.glob("*unfinished*"))
    check_report_path(out)


def test_a_report_never_replaces_someone_elses_json(communities, tmp_path):
    (tmp_path / "events.json").write_text('{"type": "follow"}')
    with pytest.raises(EnwalkError, match=r"would replace .*events\.json"):
        evaluate_classifiers(*communities[1:], tmp_path / "events.html")


def test_nodes_may_have_several_classes(communities):
    graph = communities[0]
    study = evaluate_classifiers(
        graph, {node: ["all", node // 30] + ["first"] * (node < 30) for node in graph}, **QUICK
    )
    assert study.multi_label and min(cell.test.micro_f1 for cell in study.cells) > 0.9


def test_random_classes_are_not_learned(communities):
    graph = communities[0]
    study = evaluate_classifiers(graph, dict(enumerate(np.random.default_rng(0).integers(3, size=90))), **QUICK)
    assert max(cell.test.accuracy for cell in study.cells) < 0.55


@pytest.mark.parametrize(
    ("classes", "options", "cause"),
    [
        ({f"n{node}": node % 2 for node in range(90)}, {}, "0 of the 90 nodes"),
        (dict.fromkeys(range(90), "same"), {}, "from 2 to 500 classes"),
        ({}, {"walk": 3}, 'no keyword "walk".*did you mean walks'),
        ({}, {"p": [0]}, "p must be above 0"),
        ({}, {"out": "report.pdf"}, "ends in .html"),
        ({}, {"out": "no/such/folder/report.html"}, "cannot be written"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(communities, classes, options, cause):
    with pytest.raises(EnwalkError, match=cause):
        evaluate_classifiers(communities[0], classes, **options)
