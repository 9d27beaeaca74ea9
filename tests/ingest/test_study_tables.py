import pytest

import enwalk
from ingest.study_tables import read_split


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("account,split\na,train\na,train\na,test\n", 'line 4: the account "a" is in two parts'),
        ("account,split\na,maybe\n", 'line 2: the split must be .* "maybe"'),
        ("account,fold\na,1\n", "expected the columns account,split"),
    ],
)
def test_a_wrong_split_is_named(tmp_path, text, cause):
    (tmp_path / "split.csv").write_text(text)
    with pytest.raises(enwalk.EnwalkError, match=cause):
        read_split(tmp_path / "split.csv")
