import json
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import enwalk
from detector.ensemble import stack
from detector.evaluation import spam_models
from enwalk.cli import app
from enwalk.studies.reports import wording
from enwalk.studies.spam import evaluate_spam
from tests.support.events import event, follow, write_lines


@pytest.fixture
def training_labels(monkeypatch):
    """Record the accounts whose labels the models were given, for each seed."""
    given, initialise = [], spam_models.SpamModels.__init__

    def recording(self, snapshot, labels, plan):
        given.append(set(snapshot.accounts.ids.filter(labels > 0)))
        initialise(self, snapshot, labels, plan)

    monkeypatch.setattr(spam_models.SpamModels, "__init__", recording)
    return given


def test_a_simulated_study_has_every_model_ablation_and_evasion(tmp_path, monkeypatch):
    monkeypatch.setattr("detector.evaluation.spam_models.stack", SimpleNamespace(FAMILY_NAMES=stack.FAMILY_NAMES[:1]))
    monkeypatch.setattr("enwalk.studies.spam.EVASIONS", ["keep-apart"])
    scenario = {"accounts": 300, "days": 20, "spammer_share": 0.2}
    study = evaluate_spam(enwalk.Enwalk(), tmp_path / "r.html", simulated=scenario, seeds=1, threads=1)
    assert {"PR-T", "PR-TITP", "MRF", "DeepWalk", "node2vec", "ENWalk", "boosted trees"} < study.models.keys()
    assert (study.training_accounts, study.test_accounts, study.test_spammers) == (150, 150, 30)
    assert study.models["default detector"].ranking["roc_auc"].mean > 0.8
    assert study.models["ENWalk"].classification["accuracy"].mean > 0.55
    assert (list(study.without_dynamic), tuple(study.without_part)) == (
        ["ct", "sr", "fr", "me"],
        stack.FAMILY_NAMES[:1],
    )
    evaded = study.evasions["keep-apart"]
    assert evaded.unseen["label propagation"].change.mean < -0.1 > evaded.learned["label propagation"].change.mean

    page = (tmp_path / "r.html").read_text()
    assert "These results are simulated" in page and "silent for longer" in page and "keep apart" in page
    assert page.count("data:image/svg+xml") == 4 and "://" not in page


def test_on_a_published_split_of_a_bare_graph_nothing_leaks(tmp_path, training_labels):
    """The labels are unrelated to the graph, so a model that saw a test label would stand out."""
    rng = np.random.default_rng(0)
    follows = [follow(str(a), str(b)) | {"time": None} for a, b in rng.integers(400, size=(2000, 2)) if a != b]
    labels = [event("label", str(number), label=("genuine", "spammer")[number % 2]) for number in range(400)]
    parts = "".join(f"{n},{'Train' if n < 100 else 'val' if n < 120 else 'TEST'}\n" for n in range(400))
    (tmp_path / "split.csv").write_text(f"id,split\n{parts}stranger,test\n")
    with enwalk.Enwalk() as project:
        project.ingest(write_lines(tmp_path / "e.jsonl", follows + labels))

    options = f"--split {tmp_path}/split.csv --out {tmp_path}/r.html --seeds 2 --no-ablation --threads 1"
    shown = CliRunner().invoke(app, ["evaluate", "spam", *options.split()], catch_exceptions=False).stdout
    assert training_labels == [set(map(str, range(100)))] * 2
    assert "constant on this data" in shown and "common days (ct = 0), fraudulence (fr = 1), common mentions" in shown
    study = json.loads((tmp_path / "r.json").read_text())
    assert study["test_accounts"] == 280 and "silence alone" not in study["models"]
    for model in study["models"].values():
        assert model["ranking"]["roc_auc"]["mean"] == pytest.approx(0.5, abs=0.12)
    assert study["models"]["ENWalk"]["ranking"]["auprc"]["deviation"] > 0


def test_with_only_bans_the_unlabelled_count_as_genuine(tmp_path):
    enwalk.simulate(tmp_path / "e.jsonl", accounts=200, days=10, spammer_share=0.2, labelled_genuine=0)
    with enwalk.Enwalk() as project:
        project.ingest(tmp_path / "e.jsonl")
        study = evaluate_spam(project, seeds=1, ablation=False, threads=1)
        assert project.models.current() is None
    assert study.presumed_genuine == study.genuine == 200 - study.spammers
    assert "lower bound" in wording.cautions(study)[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"train_share": 0.01}, "training accounts are . labelled spammer.*at least 10"),
        ({"train_share": 1}, "above 0 and below 1"),
        ({"seeds": 0}, "seeds must be"),
        ({"seedz": 1}, r'no keyword "seedz" \(did you mean seeds? or seeds?\?\).*train_share'),
        ({"simulated": {"acounts": 50}}, r'no key "acounts" \(did you mean accounts\?\).*spammer_share'),
        ({"split": "split.csv", "simulated": True}, "cannot go with"),
    ],
)
def test_a_study_that_cannot_work_is_refused(project, options, cause):
    with pytest.raises(enwalk.EnwalkError, match=cause):
        evaluate_spam(project, **options)
