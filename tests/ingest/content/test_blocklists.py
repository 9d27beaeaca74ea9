import re

import pytest
from hypothesis import given, settings, strategies as st

from graphstore.runtime.errors import EnwalkError
from ingest.content import urls
from ingest.content.blocklists import Blocklist

PUBLISHED = {
    "joewein": "bad.test;spam;2020-01-02\n\n# a comment\nworse.test;\n",
    "hosts": "127.0.0.1 localhost localhost.localdomain\n255.255.255.255 broadcasthost\n::1 ip6-localhost\n"
    "fe80::1%lo0 localhost\n0.0.0.0 0.0.0.0\n 0.0.0.0\tBad.test worse.test # why.test\n",
    "adblock": "[Adblock Plus 2.0]\n! Title: x.test\n||bad.test^\n||worse.test^$all\n",
    "wildcards": "*.bad.test\n.worse.test.  \n",
    "defanged": "hxxps://bad[.]test/\nworse[.]test\n",
    "one column": '"Domain"\n"bad.test"\n"worse.test"\n',
    "table": "Our list\n\nsource;Domain;added\nfeed.test;bad.test;31.05.2020\n;;\nfeed.test;worse.test;01.06.2020\n",
    "ranked": "1,bad.test\n2,worse.test\n",
    "links with notes": "url,why\nhttp://bad.test/,spam\nhttps://worse.test,more spam\n",
}
URLHAUS = """\
# id,dateadded,url,url_status,last_online,threat,tags,urlhaus_link,reporter
"1","2020-01-01 10:00:00","http://host.test/a,b;c.exe","online","","malware_download","elf,mips","https://list.test/url/1/","x"
"2","2020-01-01 10:00:00","http://192.0.2.7:8080/bin.sh","offline","","malware_download","None","https://list.test/url/2/","x"
"""


@pytest.mark.parametrize("text", PUBLISHED.values(), ids=PUBLISHED)
def test_lists_as_their_publishers_write_them(text):
    assert Blocklist.parse(text.splitlines()).entries == {"bad.test", "worse.test"}


@pytest.mark.parametrize(
    "text", [URLHAUS, "http://host.test/a,b;c.exe\nhttp://192.0.2.7:8080/bin.sh"], ids=["csv", "text"]
)
def test_urlhaus_lists_links_and_not_their_hosts(text):
    assert Blocklist.parse(text.splitlines()).entries == {"host.test/a,b;c.exe", "192.0.2.7/bin.sh"}


@pytest.mark.parametrize("text", ["<!doctype html>\n<p>\nexample.test", '{"error": "no key"}', "Rate limit exceeded."])
def test_a_failed_download_is_refused(text):
    with pytest.raises(EnwalkError, match="no blocklist"):
        Blocklist.parse(text.splitlines())


def test_what_is_not_a_plain_listing_is_skipped_with_a_warning(caplog):
    others = [
        "@@||good.test^",
        "||good.test^$third-party",
        "good.test##.banner",
        "spammer@good.test",
        "192.0.2.0/24",
        "12",
    ]
    assert Blocklist.parse(["bad.test", *others], "ours.txt").entries == {"bad.test"}
    assert "ours.txt has no domain or URL on 6 of its lines, such as line 2" in caplog.text


LISTED = Blocklist.parse(
    [
        *("bad.test", "co.uk", "github.io", "evil.blogspot.com", "bücher.test", "xn--e1afmkfd.xn--p1ai", "192.0.2.7"),
        *("www.site.test", "https://host.test/dir/", "host.test/get?id=1", "http://host.test/köln"),
    ]
)


@pytest.mark.parametrize(
    "url",
    [
        *("http://a.b.BAD.test.:8080/x", "https://good.test@bad.test/", "http://bad.test\\@good.test", "bad.test"),
        *("http://%62ad.test", "http://ｂａｄ。test", "http://ba\xadd.test", f"http://{'x' * 5000}@bad.test"),
        *("http://a.evil.blogspot.com", "http://xn--bcher-kva.test", "http://www.ПРИМЕР.рф/", "http://github.io"),
        *("http://0xC0.0.01007/", "http://3221225991", "http://[::ffff:192.0.2.7]/", "http://site.test/x"),
        *("http://host.test/dir", "ftp://www.host.test/x/../dir//y", "http://m.host.test/dir?a", "host.test/%64ir#x"),
        *("http://host.test/get?id=1&by=2", "http://host.test/k%C3%B6ln"),
    ],
    ids=lambda url: ascii(url[-40:]),
)
def test_a_listed_link_is_found_however_it_is_written(url):
    assert url in LISTED


@pytest.mark.parametrize(
    "url",
    [
        *("http://notbad.test", "http://bad.test.good.test", "http://bad.test@good.test", "http://good.test/bad.test"),
        *("http://bbc.co.uk", "https://ann.github.io", "http://good.blogspot.com", "http://bucher.test"),
        *("http://mail.site.test", "http://host.test/", "http://host.test/dirt", "http://host.test/get?id=12", ""),
    ],
)
def test_its_neighbours_are_not(url):
    assert url not in LISTED


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("http://host/%25%32%35%25%32%35", "host/%25%25"),
        ("http://host/%%%25%32%35asd%%", "host/%25%25%25asd%25%25"),
        ("http://a...b.test.../x/./y/..", "a.b.test/x/"),
        ("  http://a.test/x\ty\r\n?q//../#a#b ", "a.test/xy?q//../"),
        ("http://a.test//x/../../y/.", "a.test/y/"),
        ("http://a.test/q?", "a.test/q?"),
        ("http://a.test/a%23b c", "a.test/a%23b%20c"),
        ("http://[2001:0db8:0000::1]:80", "[2001:db8::1]/"),
        ("http://[64:ff9b::1.2.3.4]", "1.2.3.4/"),
    ],
)
def test_the_canonical_form_is_that_of_safe_browsing(written, canonical):
    assert "".join(urls.canonical(written)) == canonical


PIECES = [
    "http://",
    "www.",
    "a",
    "b.test",
    "co.uk",
    "0",
    "0x",
    "1.2.3.4",
    "::1",
    "0.0.0.0 ",
    "||",
    "url",
    "%2e",
    "é",
    "xn--",
]
RANDOM_TEXT = st.lists(st.sampled_from([*PIECES, *'./\\?#@:[]%,;"^ \t\r\0']) | st.characters(), max_size=12).map(
    "".join
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(RANDOM_TEXT, max_size=4), RANDOM_TEXT)
def test_any_text_is_read_without_a_crash_and_the_short_cut_changes_nothing(lines, url):
    found = urls.canonical(url)
    assert "".join(found).isascii()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(urls, "_PLAIN", re.compile("(?!)"))
        assert urls.canonical(url) == found
    listed = Blocklist.parse(["bad.test", *lines])
    assert "http://bad.test" in listed
    assert isinstance(url in listed, bool)
    assert not any("\n" in entry for entry in listed.entries)
