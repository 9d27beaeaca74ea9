from dataclasses import replace

from enwalk.review import passages
from ingest.content.blocklists import Blocklist
from tests.support.events import LISTS, batch, tweet


def test_just_the_words_and_links_that_earned_a_mark_are_marked():
    lists = replace(LISTS, blocklist=Blocklist.parse(["bad.test"]))
    texts = ["well  BUY\nnow, or http://bad.test/x http://ok.test ", "buy it now", "", "so nsfw"]
    cut = passages.split(batch([tweet("a", str(n), text) for n, text in enumerate(texts)], lists).tweets, lists)
    assert ["".join(passage.text for passage in each) for each in cut] == texts
    assert [[(passage.text, *passage.marks) for passage in each if passage.marks] for each in cut] == [
        [("BUY\nnow,", "promotional"), ("http://bad.test/x", "blocklisted")],
        [],
        [],
        [("nsfw", "adult")],
    ]
