import pytest
from typer.testing import CliRunner

import enwalk
from detector.evaluation import tuning
from detector.training import pipeline
from enwalk import settings
from enwalk.cli import app
from enwalk.studies.tuning import save_weights, tune
from walker.plans import WalkPlan


def test_tuned_weights_are_what_later_walks_and_training_use(project, fake_training, tmp_path):
    ids = project.snapshot().accounts.ids
    rows = "".join(f"{name},{('train', 'val', 'test')[row % 3]}\n" for row, name in enumerate(ids))
    (tmp_path / "split.csv").write_text(f"account,split\n{rows}")
    CliRunner().invoke(app, ["tune", "--dry-run"], catch_exceptions=False)
    assert not (tmp_path / "home" / "enwalk.toml").exists()

    weights = tune(project, tmp_path / "t.html", split=tmp_path / "split.csv").weights
    assert (weights[0], weights[2]) == (0, 1) and project.settings.weights == weights
    assert fake_training.labelled and not fake_training.labelled & set(ids[2::3])
    assert "0.6000, against 0.5900" in (tmp_path / "t.html").read_text()
    with enwalk.Enwalk() as later:
        assert list(enwalk.walk(later, walks=1)) == list(enwalk.walk(later.snapshot(), walks=1, weights=weights))
        assert later.train(threads=1).report.weights == weights


def test_weights_are_judged_by_the_held_out_figure_of_a_real_training(project, monkeypatch):
    monkeypatch.setattr(tuning, "candidates", lambda *_: [])
    snapshot = project.snapshot()
    model, _ = pipeline.train(snapshot, snapshot.accounts.state["label"], WalkPlan(threads=1))
    assert [trial.auprc for trial in tune(project, threads=1).search] == [model.report.auprc]


def test_a_misspelt_keyword_names_the_right_one(project):
    with pytest.raises(enwalk.EnwalkError, match="did you mean budget"):
        tune(project, budgte=60)


def test_weights_that_the_environment_would_outrank_are_not_searched_for(project, monkeypatch):
    monkeypatch.setenv("ENWALK_WEIGHTS", "1,1,1,1")
    with pytest.raises(enwalk.EnwalkError, match="ENWALK_WEIGHTS would outrank"):
        tune(project)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# ours\nshadow = true", "weights = NEW\n# ours\nshadow = true"),
        ("\ufeffshadow = true\r\n", "\ufeffweights = NEW\r\nshadow = true\r\n"),
        ('# weights = [2]\n Weights="1,2,3,4"  # why\n', "# weights = [2]\n Weights=NEW  # why\n"),
        ("weights = [\n1, # [ct]\n2, 3, 4,\n]\nshadow = true\n", "weights = NEW\nshadow = true\n"),
    ],
)
def test_saving_changes_nothing_else_in_the_settings(tmp_path, before, after):
    real = tmp_path / "kept-elsewhere.toml"
    real.write_bytes(before.encode())
    real.chmod(0o600)
    (tmp_path / "enwalk.toml").symlink_to(real)
    save_weights(tmp_path / "enwalk.toml", (0, 0.25, 1, 1))
    assert real.read_bytes().decode() == after.replace("NEW", "[0, 0.25, 1, 1]")
    assert real.stat().st_mode & 0o777 == 0o600
    assert settings.load(home=tmp_path).weights == (0, 0.25, 1, 1)


def test_settings_that_an_edit_would_harm_are_left_alone(tmp_path):
    path, text = tmp_path / "enwalk.toml", 'neo4j_password = """\nweights = [1]\n"""\n'
    path.write_text(text)
    with pytest.raises(enwalk.EnwalkError, match=r"set weights = \[0, 1, 1, 1\] in it"):
        save_weights(path, (0, 1, 1, 1))
    assert path.read_text() == text
