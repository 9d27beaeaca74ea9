"""Text is read in the encoding that it was saved in."""

import json

import pytest

from ingest.events import check_events
from ingest.files import sources
from ingest.files.lines import text_lines
from ingest.formats import request_body
from tests.support.events import LISTS, tweet

SAVED = [
    ("cp1252", "Déjà vu à Noël"),
    ("cp1252", "Grüße aus München – nur 5 €"),
    ("cp1250", "Dzień dobry, jak się masz? Świetna książka"),
    ("cp1251", "Привет, как дела?"),
    ("cp932", "今日はいい天気ですね"),
    *((encoding, "città 😀") for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8-sig")),
]


def over_http(body):
    return check_events(request_body.read(dict(request_body.split_body(body))), LISTS)


@pytest.mark.parametrize(("encoding", "text"), SAVED)
def test_text_is_read_in_the_encoding_that_it_was_saved_in(checked_file, save, encoding, text):
    event = json.dumps(tweet("a", "1", text), ensure_ascii=False).encode(encoding)
    for found in (
        checked_file(f"id;account;text\r\n1;a;{text}".encode(encoding)),
        checked_file(event),
        over_http(event),
    ):
        assert found.tweets["text"].to_list() == [text]
    assert list(text_lines(save("words", f"# our words\n{text}\n".encode(encoding))))[1] == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("chunk", range(200, 212))
def test_the_first_accent_may_come_late_and_at_the_end_of_a_chunk(checked_file, monkeypatch, encoding, chunk):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", chunk)
    posts = [*["plain"] * 37, *["été très chaud"] * 20]
    found = checked_file(("id,account,text\n" + "".join(f"1,a,{text}\n" for text in posts)).encode(encoding))
    assert found.tweets["text"].to_list() == posts


def test_a_damaged_line_does_not_change_how_the_rest_is_read(checked_file):
    found = checked_file("id,account,text\n1,a,café\n2,a,caf".encode() + b"\xc3\n")
    assert (found.tweets["text"].to_list(), [each.reason for each in found.rejects]) == (["café"], ["not UTF-8 text"])


def test_a_guessed_encoding_is_named(project, save):
    summary = project.ingest(save("file", "id,account,text\n1,a,crème brûlée\n".encode("cp1252")))
    assert "read as Windows-1252" in summary.notes[0]
