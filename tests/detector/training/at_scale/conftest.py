import shutil

import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import enwalk


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """Return a home with a model, and a table that says whether each account is a spammer."""
    home = tmp_path_factory.mktemp("trained")
    truth = enwalk.simulate(home / "events.jsonl", accounts=5_000, days=20, spammer_share=0.15, labelled_spammers=0.5)
    with enwalk.Enwalk(home) as project:
        project.ingest(home / "events.jsonl")
        project.train(threads=1)
    return home, truth.select("account", spammer=pl.col("label") == "spammer")


@pytest.fixture
def project(trained, tmp_path):
    shutil.copytree(trained[0], tmp_path / "home")
    with enwalk.Enwalk() as project:
        yield project


@pytest.fixture
def auprc(trained):
    """Return a function that gives the AUPRC of some scores on the accounts with no label."""

    def auprc(scores):
        hidden = scores.filter(pl.col("label").is_null()).join(trained[1], on="account")
        return average_precision_score(hidden["spammer"], hidden["score"])

    return auprc
