import pytest

import enwalk
from enwalk import settings
from tests.support.events import tweet, write_lines


def test_options_outrank_the_environment_which_outranks_the_file(tmp_path, monkeypatch):
    (tmp_path / "enwalk.toml").write_text("weights = [1, 2, 3, 4]")
    assert settings.load(home=tmp_path).weights == (1, 2, 3, 4)
    monkeypatch.setenv("ENWALK_WEIGHTS", "4,3,2,1")
    assert settings.load(home=tmp_path).weights == (4, 3, 2, 1)
    assert settings.load(home=tmp_path, weights=(0, 0, 0, 1)).weights == (0, 0, 0, 1)


def test_lists_named_in_the_file_lie_beside_it(tmp_path):
    (tmp_path / "enwalk.toml").write_text('promotional_words = "words.txt"\nblocklists = ["bad.txt"]')
    (tmp_path / "words.txt").write_text("# ours\nkauf jetzt\n")
    (tmp_path / "bad.txt").write_text("bad.test\n")
    posts = [
        tweet(name, "1", text) for name, text in zip("abc", ["Kauf jetzt", "buy now", "http://bad.test"], strict=True)
    ]
    with enwalk.Enwalk(tmp_path) as project:
        project.ingest(write_lines(tmp_path / "e.jsonl", posts))
        assert project.export("accounts")["fraud_tweets"].to_list() == [1, 0, 1]


@pytest.mark.parametrize(("text", "cause"), [("wieghts = 1", "wieghts.*no such setting"), ("= 1", "cannot be read")])
def test_a_wrong_setting_is_named(tmp_path, text, cause):
    (tmp_path / "enwalk.toml").write_text(text)
    with pytest.raises(enwalk.EnwalkError, match=cause):
        settings.load(home=tmp_path)
