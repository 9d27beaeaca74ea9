"""Every example in the manual is run. Only addresses, ids and the sizes of long jobs are swapped."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

import enwalk
from enwalk.service.local_servers import free_port
from enwalk.settings import Settings
from tests.ingest.live.test_mastodon import server as mastodon_server
from tests.support.ray_cluster import local_cluster
from tests.support.stand_ins import http_server, socket_server

ROOT = Path(__file__).parents[3]
PAGES = {path.stem: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
JOBS = dict(zip(("files", "kafka", "moderator"), PAGES.pop("tutorial").split("\n## ")[1:], strict=True))
ON_THEIR_OWN = {"README", "api", "live", "production", "sizing"}
SHORTER = {
    "evaluate spam  ": "evaluate spam --seeds 1 --no-ablation ",
    "classes.csv  ": "classes.csv --p 1 --q 0.5 ",
    "--budget 600": "--budget 30",
    "budget=600": "budget=30",
    "seeds=3": "seeds=1, ablation=False",
    "--accounts 5000 --days 180": "--accounts 500 --days 10",
    "--accounts 3000": "--accounts 800",
}


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def swapped(text, swaps):
    for written, used in (SHORTER | swaps).items():
        text = text.replace(written, used)
    return text


def shell(text, swaps=None, before="", after="", within=()):
    script = Path(__file__).with_name("shell.sh").read_text() + "\n".join([before, *blocks(text, "sh"), after])
    Path("page.sh").write_text(swapped(script, swaps or {}))
    environment = os.environ | {"PYTHON": sys.executable}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*within, "bash", "page.sh"], env=environment, start_new_session=True, **pipes) as page:
        try:
            out, said = page.communicate(timeout=300)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(page.pid, signal.SIGKILL)
    assert (page.returncode, "Traceback" in said) == (0, False), said[-3_000:]
    return out


@pytest.mark.parametrize("page", [name for name in PAGES if blocks(PAGES[name], "sh") and name not in ON_THEIR_OWN])
@pytest.mark.slow
def test_a_pages_commands_run(page, folder):
    assert shell(PAGES[page], after="echo reached the end").endswith("reached the end\n")


@pytest.mark.parametrize("page", [name for name in PAGES if blocks(PAGES[name], "python")])
@pytest.mark.slow
def test_a_pages_python_runs(page, folder, capsys):
    exec(swapped("\n".join(blocks(PAGES[page], "python")), {}), {})
    assert capsys.readouterr().out


def test_the_examples_of_settings_and_events_are_sound(folder):
    for example in (each for text in PAGES.values() for each in blocks(text, "toml")):
        (folder / "enwalk-data/enwalk.toml").write_text(example)
        assert len(enwalk.Enwalk().settings.model_fields_set) > 1
    (folder / "example.jsonl").write_text(blocks(PAGES["data"], "json")[0])
    assert enwalk.Enwalk(folder / "other").ingest("example.jsonl").stored == 2


@pytest.mark.slow
def test_the_readme_and_its_demo(folder):
    alerts = shell(PAGES["README"]).partition("Alerts")[2]
    assert alerts.count("simulated as follow-flood") + alerts.count("simulated as vigilant") >= 6
    assert "       - " in alerts
    assert "enwalk ingest" in alerts
    assert enwalk.Enwalk().status()["accounts"] == 250  # the demo kept to a home of its own


@pytest.mark.slow
def test_the_api_page(folder):
    port, lines = str(free_port()), (folder / "events.jsonl").read_text().splitlines(keepends=True)
    (folder / "events.jsonl").write_text("".join(lines[:100]))
    said = shell(PAGES["api"], {"8470": port}, before="ENWALK_WEB_PORT=8470 enwalk run --only web")
    assert '"stored":100' in said
    assert '"unknown":["42"]' in said


MASTODON_TABLES = """
createdb mastodon_production
psql -q mastodon_production -c "CREATE TABLE accounts (id int, username text, domain text);
  CREATE TABLE follows (account_id int, target_account_id int, created_at timestamp);
  INSERT INTO accounts VALUES (1, 'Ann', NULL), (2, 'bob', 'far.test'); INSERT INTO follows VALUES (1, 2, '2024-01-01 10:00')"
"""


@pytest.mark.slow
def test_the_live_page(folder):
    if not shutil.which("pg_virtualenv"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("its query needs Debian's PostgreSQL")
    with socket_server(lambda connection, _: connection.recv()) as jetstream, mastodon_server([]) as mastodon:
        swaps = {"wss://jetstream1.us-east.bsky.network": jetstream.url, "TOKEN=…": "TOKEN=token"}
        swaps |= {
            "https://social.example": mastodon.settings["mastodon_url"],
            "host=social.example": "host=social.test",
        }
        shell(PAGES["live"], swaps, before=MASTODON_TABLES, within=["pg_virtualenv", "-t"])
    accounts = enwalk.Enwalk().export("accounts").filter(account="ann@social.test")
    assert accounts["out_degree", "unfollows"].rows() == [(1, 1)]


@pytest.mark.slow
def test_the_production_page(folder, topics, neo4j, neo4j_server):
    swaps = {"neo4j://127.0.0.1:7687": neo4j_server.url, "PASSWORD=…": f"PASSWORD={neo4j_server.password}"}
    swaps |= {"enwalk train\n": "finish consume; enwalk consume --until-idle; enwalk train\n"}
    shell(PAGES["production"], swaps | {"127.0.0.1:9092": topics.address})
    assert enwalk.Enwalk("restored").status()["follows"] == enwalk.Enwalk().status()["follows"]


@pytest.mark.slow
def test_the_sizing_page(folder):
    with local_cluster() as cluster:
        assert "in shards" in shell(PAGES["sizing"], {"head.example:6379": cluster.address})


@pytest.mark.slow
def test_the_tutorial_goes_from_files_to_a_report(folder):
    shutil.rmtree("enwalk-data")
    shell(JOBS["files"])
    assert json.loads((folder / "report.json").read_text())["models"]["ENWalk"]


@pytest.mark.slow
def test_the_tutorial_goes_from_kafka_to_webhook_alerts_and_through_a_backup(folder, request):
    request.getfixturevalue("java_and_maven")  # asked for late, since it need not wait its turn for the shared servers
    shutil.rmtree("enwalk-data")
    with http_server(lambda _: (204, b"")) as receiver:
        servers = f"enwalk servers --neo4j-port {free_port()} --kafka-port {free_port()} "
        wait = 'until grep -q "Alert " run.log; do sleep 0.5; done; sleep 2\nenwalk alerts'
        swaps = {"https://hooks.example/enwalk": receiver.url, "enwalk servers ": servers, "enwalk alerts": wait}
        said = shell(JOBS["kafka"], swaps)
    assert receiver.requests[0].json["data"]["reasons"]
    live, restored = (json.loads(line) for line in said.splitlines() if line.startswith('{"accounts"'))
    assert [restored[name] for name in ("accounts", "follows", "tweets")] == [
        live[name] for name in ("accounts", "follows", "tweets")
    ]
    assert restored["model"]


@pytest.mark.slow
def test_the_tutorial_goes_from_no_labels_to_a_model(folder):
    shutil.rmtree("enwalk-data")
    judge = """until [ "$(enwalk alerts --json | grep -c account)" -gt 0 ]; do sleep 0.5; done
    for said in spammer genuine; do
      enwalk label --as $said $(grep -Ff <(enwalk alerts --json | grep -oE '"account":"[0-9]+' | grep -oE '[0-9]+') truth.csv |
        grep ",$said," | cut -d, -f1)
    done"""
    said = shell(JOBS["moderator"], {"enwalk label 1234 5678 --as spammer": judge})
    assert "Held out: AUPRC" in said


def test_every_setting_and_command_is_documented():
    from enwalk.cli import app

    manual = "".join(PAGES.values())
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []
    verbs = [command.callback.__name__ for command in app.registered_commands]
    assert [verb for verb in verbs if f"`{verb}" not in PAGES["reference"]] == []


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles], (
                    page.name,
                    anchor,
                )


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    packages = ("graphstore", "ingest", "walker", "detector", "enwalk")
    files = {path for name in packages for path in (ROOT / name).rglob("*") if path.is_file()}
    assert {str(path.relative_to(ROOT)) for path in files if "__pycache__" not in path.parts} <= packed
    assert any(name.endswith("LICENSE") for name in packed)
