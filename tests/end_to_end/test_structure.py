"""The rules of docs/architecture.md that ruff and import-linter do not hold."""

import json
import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

from enwalk.settings import Settings
from tests.support.events import follow, tweet, write_lines

PACKAGES = ("graphstore", "ingest", "walker", "detector", "enwalk")
LEARNING = {"scipy.stats", "sklearn", "xgboost", "gensim", "matplotlib"}
SERVERS = {"kafka", "neo4j", "httpx", "fastapi"}


@pytest.fixture(scope="module")
def imports():
    """What each module imports, inside functions and for type checking too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def printed_by(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_no_file_imports_itself_through_others(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


@pytest.mark.parametrize(
    ("module", "concern"),
    [("erasure", "each.accounts or each.on_erase or each.retention"), ("stores", "each.counted_as")],
)
def test_erasure_and_migration_know_every_collection_that_concerns_them(imports, module, concern):
    script = f"""if True:
        import importlib, json, sys
        import enwalk.operations.{module}
        from graphstore.records.collection import COLLECTIONS
        known = len(COLLECTIONS)
        for module in sys.argv[1:]:
            importlib.import_module(module)
        missed = [each.kind for each in COLLECTIONS[known:] if {concern}]
        print(json.dumps([missed, [each.retention.setting for each in COLLECTIONS if each.retention]]))
    """
    declaring = [name for name, imported in imports.items() if "graphstore.records.collection" in imported]
    missed, settings = printed_by(script, *declaring)
    assert missed == []
    assert settings and set(settings) <= Settings.model_fields.keys()


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("--help", {"numpy", "polars", "pydantic", "numba"}),
        ("status", {"numba", "scipy.sparse"}),
        ("alerts", {"numba", "scipy.sparse"}),
        ("models", {"numba", "scipy.sparse"}),
        ("tokens", {"numba", "scipy.sparse"}),
        ("ingest {events}", set()),
        ("label ann --as spammer", set()),
        ("export accounts", set()),
    ],
)
def test_a_quick_command_imports_no_library_that_it_does_not_use(tmp_path, command, unused):
    script = """if True:
        import atexit, json, sys
        from enwalk.cli import main
        atexit.register(lambda: print("\\n" + json.dumps(list(sys.modules))))
        main()
    """
    events = write_lines(tmp_path / "events.jsonl", [tweet("ann", "1"), follow("ann", "bob")])
    assert not (unused | LEARNING | SERVERS) & set(printed_by(script, *command.format(events=events).split()))
