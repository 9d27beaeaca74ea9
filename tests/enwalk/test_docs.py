import re
from pathlib import Path

import pytest

from enwalk.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "example", re.findall(r"```python\n(.*?)```", (DOCS / "reference.md").read_text(), re.S), ids=["api"]
)
def test_the_python_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert "score" in capsys.readouterr().out


def test_every_setting_is_documented():
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []
