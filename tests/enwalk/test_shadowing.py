"""A user's own file that has the name of one of enwalk's top-level packages."""

import subprocess
import sys

import pytest


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["ingest.py", "walker.py", "graphstore.py", "detector/__init__.py"])
@pytest.mark.parametrize("arguments", [("-c", "import enwalk; enwalk.Enwalk"), ("-m", "enwalk", "status")])
def test_the_file_in_the_way_is_named_and_not_run(tmp_path, name, arguments):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("print('it ran')")
    done = python(tmp_path, *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{tmp_path / name} is in the way" in done.stderr.splitlines()[-1]


def test_a_script_that_is_itself_in_the_way_is_named(tmp_path):
    (tmp_path / "ingest.py").write_text("from enwalk import Enwalk")
    assert f"{tmp_path / 'ingest.py'} is in the way" in python(tmp_path, "ingest.py").stderr


def test_a_folder_of_data_is_not_in_the_way(tmp_path):
    (tmp_path / "ingest").mkdir()
    assert python(tmp_path, "-c", "import enwalk; enwalk.Enwalk").returncode == 0
