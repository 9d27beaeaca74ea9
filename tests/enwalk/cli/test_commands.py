import csv
import io
import json
import signal
import subprocess
import sys

import pytest

import enwalk
from graphstore.records.totals import totals
from tests.support.events import event, everything, follow, tweet, write_lines
from tests.support.waiting import until


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_from_files_to_ranked_spammers(run, tmp_path):
    run("simulate", "--accounts", 600, "--days", 60, "--seed", 1, "--out", "e.jsonl.gz", "--truth", "truth.csv")
    run("ingest", "e.jsonl.gz")
    assert "Held out: AUPRC" in run("train").stdout
    late = [tweet("=cmd()", "1"), follow("007", "NA"), event("label", "nobody", label="unknown")]
    run("ingest", write_lines(tmp_path / "late.jsonl", late))
    run("score", "--out", "scores.csv")

    rows = table((tmp_path / "scores.csv").read_text())
    truth = {row["account"]: row["label"] for row in table((tmp_path / "truth.csv").read_text())}
    assert {row["account"] for row in rows} == {*truth, "'=cmd()", "007", "NA", "nobody"}
    scores = [float(row["score"]) for row in rows]
    assert scores[0] <= 1 and scores == sorted(scores, reverse=True) and scores[-1] >= 0
    assert sum(truth.get(row["account"]) == "spammer" for row in rows[:10]) >= 6
    assert {row["kind"] for row in rows} == {"follow-flood", "vigilant"}
    assert rows[0]["reasons"]
    assert table(run("score", rows[3]["account"]).stdout) == [rows[3]]
    assert 'no account "typo"' in run("score", "typo", code=1).stderr

    status = json.loads(run("status", "--json").stdout)
    assert (status["accounts"], status["stale_accounts"], status["rejected"]) == (604, 0, 0)
    assert (tmp_path / "home" / "models" / status["model"]).is_dir()
    assert len(table(run("export", "follows").stdout)) == status["follows"]
    assert len(run("walk", "--walks", 2, "--length", 3).stdout.splitlines()) == 2 * 604
    assert "604 vectors" in run("embed", "--out", "v.npz", "--walks", 1).stderr


def test_a_broken_line_is_counted_once_kept_and_shown_as_text(run, tmp_path):
    write_lines(tmp_path / "e.jsonl", [follow("ann", "bob"), event("\x1b[2Jlike", "ann")])
    for _ in range(2):
        done = run("ingest", "e.jsonl")
    assert "1 rejected" in done.stdout
    assert "e.jsonl, line 2" in done.stderr
    assert "\x1b" not in done.stderr
    assert json.loads(run("status", "--json").stdout)["rejected"] == 1
    assert [json.loads(row["payload"])["account"] for row in table(run("export", "rejects").stdout)] == ["ann"]


def test_labels_say_how_many_matched_and_an_export_can_be_fed_back(run, tmp_path):
    run("ingest", write_lines(tmp_path / "e.jsonl", [follow("=1+1", "bob")]))
    run("export", "accounts", "--out", "accounts.csv")
    assert "2 accounts as genuine; 1 matched" in run("label", "bob", "stranger", "--as", "genuine").stdout
    done = run("label", "--from", "accounts.csv", "--as", "spammer")
    assert "2 matched" in done.stdout
    assert "1 account did not change" in done.stderr
    assert [row["label"] for row in table(run("export", "accounts").stdout)] == ["spammer", "genuine", "genuine"]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("ingest missing.csv", 1, "No such file"),
        ("ingest broken.jsonl", 1, "No line of broken.jsonl"),
        ("train", 1, "store is empty"),
        ("score", 1, "store is empty"),
        ("walk e.csv --weights 1,2", 2, "four numbers"),
        ("walk e.csv --method deepwalk --p 2", 2, "no effect"),
        ("embed e.csv --out v.npz --q -1", 2, "q must be"),
        ("embed e.csv --out v.csv", 2, ".npz"),
        ("embed e.csv --out no/v.npz", 1, "cannot be written"),
        ("label --as spammer", 2, "no account to label"),
    ],
)
def test_a_failure_is_one_sentence_with_its_cause(run, tmp_path, arguments, code, cause):
    (tmp_path / "e.csv").write_text("source,target\na,b\n")
    (tmp_path / "broken.jsonl").write_text('{"type": "follow"}\n')
    said = [line for line in run(*arguments.split(), code=code).stderr.splitlines() if not line.endswith("…")]
    assert len(said) == 1
    assert cause in said[0]
    assert not list(tmp_path.glob("*v.*"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_ingest_is_finished_by_running_it_again(run, start, tmp_path, how):
    names = [f"{part}.jsonl" for part in range(8)]
    for part, name in enumerate(names):
        events = [follow(f"u{n}", f"u{n + part + 1}") for n in range(2000)]
        write_lines(tmp_path / name, events + [tweet(f"u{n}", str(part), day=n % (part + 1)) for n in range(2000)])
    with enwalk.Enwalk() as project, enwalk.Enwalk(tmp_path / "clean") as clean:
        process = start("ingest", *names)
        until(lambda: project.store.read(totals)["follows"] > 2000)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
        run("ingest", *names)
        clean.ingest(*(tmp_path / name for name in names))
        assert everything(project.store) == everything(clean.store)


def test_help_imports_nothing_heavy():
    code = "import sys, enwalk.cli; print({'numpy', 'polars', 'numba', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
