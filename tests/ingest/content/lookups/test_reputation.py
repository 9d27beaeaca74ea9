"""These tests ask stand-ins for URIBL and Safe Browsing, which run on loopback."""

import json
import time
from base64 import urlsafe_b64decode
from contextlib import suppress
from hashlib import sha256
from socketserver import BaseRequestHandler, UDPServer
from threading import Event, Thread

import dns.message
import dns.rcode
import dns.rrset
import pytest
from hypothesis import given, settings, strategies as st
from typer.testing import CliRunner
from xxhash import xxh3_128_hexdigest

import enwalk.settings
from enwalk.cli import app
from enwalk.operations import list_jobs, lists
from graphstore.records.lease import Lease
from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.sqlite.transaction import SqliteTransaction
from ingest.content.lookups.reputation import LOOKUPS, ReputationChecker
from ingest.content.lookups.safe_browsing import SafeBrowsing, parse_response
from ingest.content.lookups.uribl import Uribl
from tests.support.events import accounts, event, ingest, tweet
from tests.support.stand_ins import http_server
from tests.support.waiting import until

ZONE = "multi.uribl.test"


class RecordedWaits(Event):
    """This stop event records each wait, and skips it."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def wait(self, seconds):
        self.waits.append(seconds)


@pytest.fixture
def zone():
    """Run a name server. A domain's answer is an address, a response code, or None for silence."""

    class Handler(BaseRequestHandler):
        def handle(self):
            query = dns.message.from_wire(self.request[0])
            name, response = query.question[0].name, dns.message.make_response(query)
            server.asked.append(name.to_text().removesuffix(f".{ZONE}."))
            answer = server.answers.get(server.asked[-1], server.otherwise)
            if isinstance(answer, str):
                response.answer.append(dns.rrset.from_text(name, 60, "IN", "A", answer))
            elif answer:
                response.set_rcode(answer)
            if answer:
                self.request[1].sendto(response.to_wire(), self.client_address)

    with UDPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answers, server.otherwise = [], {}, dns.rcode.NXDOMAIN
        server.address = f"127.0.0.1:{server.server_address[1]}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def later(monkeypatch):
    """Return a function that sets the store's clock so many hours ahead."""
    return lambda hours: monkeypatch.setattr(
        SqliteTransaction, "now", lambda _: int((time.time() + hours * 3600) * 1e6)
    )


def post(store, *links):
    """Post each link from an account of its own name."""
    ingest(
        store, *(tweet(link, "1", urls=[link]) for link in links), lists=lists.in_force(store, enwalk.settings.load())
    )


def marked(store):
    lists.remark(store)
    return {name for name, row in accounts(store).items() if row["blocklisted_tweets"]}


def test_nothing_is_asked_unless_it_is_turned_on(sqlite):
    assert list_jobs.services(sqlite, enwalk.settings.load()) == []


def test_uribl_is_asked_once_for_each_registered_domain_and_only_black_counts(sqlite, zone):
    bad = {"http://a.b.bad.co.uk/x", "http://bad.co.uk", "http://bücher.test", "http://1.2.3.4/x"}
    post(sqlite, *bad, "http://grey.test", "http://good.co.uk")
    zone.answers = {"bad.co.uk": "127.0.0.2", "xn--bcher-kva.test": "127.0.0.14", "4.3.2.1": "127.0.0.2"}
    zone.answers["grey.test"] = "127.0.0.12"
    stop = RecordedWaits()
    for _ in range(2):
        assert ReputationChecker(sqlite, Uribl(ZONE, zone.address), 30).run_round(stop)
    assert sorted(zone.asked) == sorted([*zone.answers, "good.co.uk"])
    assert stop.waits == [0, 2, 2, 2, 2]
    assert marked(sqlite) == bad
    post(sqlite, "http://new.bad.co.uk")
    assert accounts(sqlite)["http://new.bad.co.uk"]["blocklisted_tweets"] == 1


@pytest.mark.parametrize(
    "answer", ["127.0.0.1", "127.0.0.255", "192.0.2.2", dns.rcode.SERVFAIL, dns.rcode.REFUSED, None]
)
def test_a_refusal_or_an_outage_neither_lists_nor_clears_and_is_not_cached(sqlite, zone, later, answer):
    post(sqlite, "http://a.test", "http://b.test", "http://c.test")
    lookups, zone.answers = ReputationChecker(sqlite, Uribl(ZONE, zone.address), 60), {"a.test": "127.0.0.2"}
    lookups.run_round(RecordedWaits())
    later(2)
    zone.answers, zone.otherwise = {}, answer
    with pytest.raises(EnwalkError, match="URIBL"):
        ReputationChecker(sqlite, Uribl(ZONE, zone.address, timeout=0.05), 60).run_round(stop := RecordedWaits())
    assert (marked(sqlite), stop.waits) == ({"http://a.test"}, [0, 1, 2])
    zone.answers, zone.otherwise = {"b.test": "127.0.0.2"}, dns.rcode.NXDOMAIN
    lookups.run_round(RecordedWaits())
    assert marked(sqlite) == {"http://b.test"}


def test_a_round_gives_up_at_the_third_failure_in_a_row_unless_it_is_to_go_on(sqlite, zone):
    post(sqlite, *(f"http://{name}.test" for name in "abcdefgh"))
    lookups, zone.otherwise = ReputationChecker(sqlite, Uribl(ZONE, zone.address), 0.25), "127.0.0.1"
    with pytest.raises(EnwalkError, match="URIBL refuses"):
        lookups.run_round(RecordedWaits())
    assert len(zone.asked) == 3
    zone.answers = {"f.test": "127.0.0.2"}
    assert lookups.run_round(stop := RecordedWaits(), keep_going=True)
    # The answer about f.test restores the usual pause, and the failure after it doubles that.
    assert stop.waits == [0, 240, 480, 960, 1_800, 1_800, 240, 480]


def test_a_clean_link_is_asked_about_ever_more_seldom_and_by_one_process(sqlite, zone, later):
    post(sqlite, "http://a.test")
    lookups, asked_at = ReputationChecker(sqlite, Uribl(ZONE, zone.address), 60), []
    for hour in range(16):
        later(hour * 1.01)
        lookups.run_round(RecordedWaits())
        asked_at += [hour] * (len(zone.asked) - len(asked_at))
    assert asked_at == [0, 1, 3, 7, 15]
    later(99)
    sqlite.write(Lease("lookups URIBL", 60).acquire)
    assert (lookups.run_round(RecordedWaits()), len(zone.asked)) == (False, 5)


def test_a_link_with_no_public_name_or_address_is_not_asked_about():
    hosts = [
        "1.2.3.08",
        "999.1.1.1",
        "[::1]",
        "[x",
        "10.0.0.1",
        "intranet",
        "a b.test",
        "co.uk",
        "x" * 64 + ".test",
        "",
    ]
    assert [key for host in hosts for key in Uribl(ZONE, "127.0.0.1:9").keys(f"http://{host}/")] == []


def test_the_settings_turn_lookups_on_beside_a_writer(sqlite, zone):
    post(sqlite, "http://bad.test")
    zone.otherwise = "127.0.0.2"
    with list_jobs.kept_current(
        sqlite, enwalk.settings.load(uribl=True, uribl_zone=ZONE, uribl_resolver=zone.address), Event()
    ):
        until(lambda: accounts(sqlite)["http://bad.test"]["fraud_tweets"])


def field(number, value):
    """Encode a field in the wire format of protocol buffers."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return (
        varint(number * 8) + varint(value)
        if isinstance(value, int)
        else varint(number * 8 + 2) + varint(len(value)) + value
    )


THREATS = {
    "bad.test/": field(1, 1),
    "host.test/phish/": field(1, 2) + field(9, 5),
    "canary.test/": field(1, 1) + field(2, b"\x01"),
    "framed.test/": field(1, 1) + field(2, 2),
    "novel.test/": field(1, 77),
}


def search(request):
    prefixes = set(map(urlsafe_b64decode, request.query["hashPrefixes"]))
    if request.headers["x-goog-api-key"] != "key":
        return 403, {}
    assert (request.path, set(map(len, prefixes))) == ("/v5/hashes:search", {4})
    hashes = {sha256(expression.encode()).digest(): detail for expression, detail in THREATS.items()}
    hashes[sha256(b"good.test/").digest()[:4] + bytes(28)] = field(1, 1)
    found = (field(1, field(1, full) + field(2, detail)) for full, detail in hashes.items() if full[:4] in prefixes)
    return 200, b"".join(found) + field(2, field(1, 7_200)), {"content-type": "application/x-protobuf"}


def test_safe_browsing_is_sent_only_prefixes_and_only_a_full_hash_to_be_enforced_counts(sqlite, later):
    bad = {"http://www.bad.test/a/b?c", "https://m.host.test/phish/1.html"}
    post(
        sqlite, *bad, "http://host.test/ok", *(f"http://{name}.test" for name in ("good", "canary", "framed", "novel"))
    )
    with http_server(search) as server:
        lookups = ReputationChecker(sqlite, SafeBrowsing(server.url, "key"), 6)
        for hours, requests in ((0, 1), (1.5, 1), (2.5, 2)):
            later(hours)
            lookups.run_round(RecordedWaits())
            assert len(server.requests) == requests
    assert marked(sqlite) == bad
    assert set(server.requests[0].query) == {"hashPrefixes"}


@pytest.mark.parametrize(
    "answer",
    [(403, {}), (429, {}), (503, b""), (200, {}), (200, b"\x0a\x7f", {"content-type": "application/x-protobuf"}), None],
    ids=str,
)
def test_a_failure_of_safe_browsing_is_no_answer_and_shows_no_key(answer):
    with http_server(lambda _: answer) as server, pytest.raises(EnwalkError, match=r"^Safe Browsing") as failure:
        SafeBrowsing(server.url, "s3cret").ask(["bad.test/"])
    assert "s3cret" not in str(failure.value)


def test_the_expressions_of_a_link():
    keys = SafeBrowsing("http://127.0.0.1:9", "key").keys
    pages = ("/1/2.html?param=1", "/1/2.html", "/", "/1/")
    assert set(keys("http://a.b.com/1/2.html?param=1")) == {
        host + page for host in ("a.b.com", "b.com") for page in pages
    }
    assert set(keys("http://a.b.c.d.e.f.com/")) == {
        "a.b.c.d.e.f.com/",
        "c.d.e.f.com/",
        "d.e.f.com/",
        "e.f.com/",
        "f.com/",
    }
    assert keys("http://example.co.uk/1") == ["example.co.uk/1", "example.co.uk/"]
    assert keys("http://1.2.3.4/1/") == ["1.2.3.4/1/", "1.2.3.4/"]
    assert len(keys("http://a.b.c.d.e.f.com/1/2/3/4/5/6?7")) == 30


MESSAGES = st.recursive(
    st.binary(max_size=4),
    lambda inner: st.lists(st.builds(field, st.integers(1, 3), inner | st.integers(0, 2**64)), max_size=3).map(
        b"".join
    ),
)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(MESSAGES)
def test_any_bytes_are_an_answer_or_are_refused(message):
    with suppress(ValueError):
        assert parse_response(message)[1] >= 0


def test_the_command_asks_only_when_told_and_keeps_what_it_learned_before_a_refusal(zone, tmp_path, monkeypatch):
    def command(*arguments):
        return json.loads(CliRunner().invoke(app, ["lists", "--json", *arguments], catch_exceptions=False).stdout)

    (tmp_path / "bad.txt").write_text("c.test")
    zone.answers, zone.otherwise = {"a.test": "127.0.0.2"}, "127.0.0.1"
    with enwalk.Enwalk() as project:
        post(project.store, "http://a.test", "http://b.test", "http://c.test")
        with pytest.raises(UsageError, match="No service is turned on"):
            command("--ask")
        for name, value in {"": "true", "_ZONE": ZONE, "_RESOLVER": zone.address, "_PER_MINUTE": "6000"}.items():
            monkeypatch.setenv(f"ENWALK_URIBL{name}", value)
        assert (command("--blocklist", str(tmp_path / "bad.txt"))["tweets_changed"], zone.asked) == (1, [])
        with pytest.raises(EnwalkError, match="URIBL refuses"):
            command("--ask")
        assert project.export("accounts")["fraud_tweets"].to_list() == [1, 0, 1]
        assert command()["entries"] == {"promotional": None, "adult": None, "violent": None, "blocklist": 1, "URIBL": 1}
        assert command("--reset")["tweets_changed"] == 2


def answering(threats, seconds=300):
    """Run a Safe Browsing whose answers may be cached for five minutes, and whose threats a test may change."""

    def respond(request):
        prefixes = set(map(urlsafe_b64decode, request.query["hashPrefixes"]))
        hashes = {sha256(expression.encode()).digest(): detail for expression, detail in threats.items()}
        found = (field(1, field(1, full) + field(2, detail)) for full, detail in hashes.items() if full[:4] in prefixes)
        return 200, b"".join(found) + field(2, field(1, seconds)), {"content-type": "application/x-protobuf"}

    return http_server(respond)


def hours_asked(lookups, server, later, hours):
    """Make a round at each of these hours, and return those at which the service was asked."""
    asked = []
    for hour in hours:
        later(hour)
        before = len(server.requests)
        lookups.run_round(RecordedWaits())
        asked += [hour] * (len(server.requests) > before)
    return asked


@pytest.mark.parametrize("threat", ["bad.test/", "canary.test/"])
def test_an_answer_with_any_full_hash_is_kept_for_its_cache_duration_only(sqlite, later, threat):
    post(sqlite, f"http://{threat}")
    with answering(THREATS) as server:
        lookups = ReputationChecker(sqlite, SafeBrowsing(server.url, "key"), 6)
        assert hours_asked(lookups, server, later, [0, 0.05, 0.1, 0.15, 0.2, 0.3]) == [0, 0.1, 0.2, 0.3]


def test_an_empty_answer_is_kept_longer_but_never_past_a_day(sqlite, later):
    post(sqlite, "http://old.test")
    with answering(threats := {}) as server:
        lookups, days = (
            ReputationChecker(sqlite, SafeBrowsing(server.url, "key"), 6),
            [24.1 * day for day in range(1, 10)],
        )
        assert hours_asked(lookups, server, later, [0, 0.5, *days]) == [0, *days]
        threats["old.test/"] = field(1, 1)
        post(sqlite, "https://old.test")
        later(241)
        lookups.run_round(RecordedWaits())
    assert marked(sqlite) == {"http://old.test", "https://old.test"}


def test_an_answer_that_an_earlier_release_cached_for_a_month_is_asked_for_again(sqlite):
    post(sqlite, "http://bad.test")
    month = 30 * 86_400
    cached = {
        f"Safe Browsing {xxh3_128_hexdigest(b'bad.test/')}": f"[{int(time.time() + month) * 10**6},{month},false]"
    }
    sqlite.write(lambda tx: tx.records.put(LOOKUPS.kind, cached))
    with answering(THREATS) as server:
        ReputationChecker(sqlite, SafeBrowsing(server.url, "key"), 6).run_round(RecordedWaits())
    assert marked(sqlite) == {"http://bad.test"}


def test_an_expired_listing_whose_posts_are_gone_does_not_mark_a_later_post(sqlite, later):
    post(sqlite, "http://bad.test")
    with answering(THREATS) as server:
        lookups = ReputationChecker(sqlite, SafeBrowsing(server.url, "key"), 6)
        lookups.run_round(RecordedWaits())
        ingest(sqlite, event("erase", "http://bad.test"))
        later(48)
        lookups.run_round(RecordedWaits())
    post(sqlite, "https://bad.test")
    assert marked(sqlite) == set()


def test_a_long_round_returns_to_a_listed_link_when_its_answer_expires(sqlite, later, monkeypatch):
    class TenMinutesARequest(RecordedWaits):
        def wait(self, seconds):
            super().wait(seconds)
            later(len(self.waits) / 6)

    monkeypatch.setattr(SafeBrowsing, "keys_per_request", 1)
    post(sqlite, "http://bad.test")
    with answering(THREATS) as server:
        lookups = ReputationChecker(sqlite, SafeBrowsing(server.url, "key"), 6)
        lookups.run_round(RecordedWaits())
        post(sqlite, *(f"http://clean{number}.test" for number in range(3)))
        lookups.run_round(TenMinutesARequest())
    asked = [urlsafe_b64decode(request.query["hashPrefixes"][0]) for request in server.requests[1:]]
    assert [prefix == sha256(b"bad.test/").digest()[:4] for prefix in asked[:5]] == [False, True, False, True, False]
