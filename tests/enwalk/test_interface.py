"""The Python interface: its keywords, its docstrings and the names that it exports."""

import inspect

import pytest

import enwalk
from enwalk.operations import ingestion, streaming
from graphstore.runtime.errors import Unavailable

METHODS = [each for name, each in vars(enwalk.Enwalk).items() if inspect.isfunction(each) and name[0] != "_"]
FUNCTIONS = [each for each in (getattr(enwalk, name) for name in enwalk.__all__) if inspect.isfunction(each)]
WITH_PARAMETERS = [each for each in METHODS + FUNCTIONS if inspect.signature(each).parameters.keys() - {"self"}]


@pytest.mark.parametrize("function", WITH_PARAMETERS, ids=lambda function: function.__name__)
def test_every_keyword_is_typed_and_documented_and_a_wrong_one_names_them(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    assert all(each.kind != each.VAR_KEYWORD and each.annotation is not each.empty for each in parameters)
    assert "Example:" in function.__doc__
    shared = enwalk.Enwalk.ingest.__doc__ + enwalk.walk.__doc__
    assert [each.name for each in parameters if f"{each.name}:" not in function.__doc__ + shared] == []
    last = parameters[-1].name
    with pytest.raises(enwalk.EnwalkError, match=rf'no keyword "{last}x" \(did you mean .*{last}'):
        function(**{f"{last}x": 1})


def test_a_misspelt_setting_names_the_right_one():
    with pytest.raises(enwalk.EnwalkError, match="did you mean target_precision"):
        enwalk.Enwalk(target_precison=0.5)


def test_results_have_types_that_enwalk_exports(project, tmp_path):
    enwalk.simulate(tmp_path / "events.jsonl", accounts=20, days=1)
    assert isinstance(project.ingest(tmp_path / "events.jsonl"), enwalk.IngestSummary)
    assert isinstance(project.label(["ann"], label="spammer"), enwalk.LabelResult)
    assert isinstance(project.erase(["ann"]), enwalk.ErasureResult)
    assert isinstance(project.snapshot(), enwalk.Snapshot)
    assert isinstance(next(enwalk.walk_arrays(project, walks=1)), enwalk.Walks)


def test_consume_waits_out_an_outage_while_it_finishes_erasures(project, monkeypatch):
    outages = [Unavailable("The store is down.")]

    def has_unfinished_erasure(tx):
        if outages:
            raise outages.pop()
        return False

    monkeypatch.setattr(streaming, "consume", lambda *_: enwalk.IngestSummary(stored=3))
    monkeypatch.setattr(ingestion, "has_unfinished_erasure", has_unfinished_erasure)
    assert (project.consume(until_idle=True).stored, outages) == (3, [])
