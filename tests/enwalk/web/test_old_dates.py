"""Dates before the year 1, which are unset dates in a zone east of UTC. An earlier release stored them."""

import csv
from dataclasses import replace

import polars as pl
import pytest

from ingest.loader import store_batches
from tests.support.events import batch, event, follow, tweet

BEFORE_YEAR_ONE = -62_135_600_400_000_000


@pytest.mark.parametrize("stored_by_an_earlier_release", [False, True])
def test_the_page_and_the_export_of_an_account_with_an_unset_date_open(
    blank, serve, tmp_path, stored_by_an_earlier_release
):
    unset = "0001-01-01T00:00:00+01:00"
    events = [event("profile", "ann", created=unset), tweet("ann", "1", time=unset), follow("ann", "bob", time=unset)]
    found = batch([*events, tweet("ann", "2", day=1)])
    if stored_by_an_earlier_release:
        dated = pl.col("time").fill_null(BEFORE_YEAR_ONE)
        profiles = found.profiles.with_columns(created=pl.lit(BEFORE_YEAR_ONE))
        found = replace(
            found, profiles=profiles, tweets=found.tweets.with_columns(dated), follows=found.follows.with_columns(dated)
        )
    store_batches(blank.store, [found])
    admin = serve(blank)("admin", "ann")
    assert admin.get("/account", params={"id": "ann"}).status_code == 200
    evidence = admin.get("/api/v1/account", params={"id": "ann"}).json()
    blank.export("accounts", tmp_path / "accounts.csv")
    exported = next(csv.DictReader((tmp_path / "accounts.csv").read_text().splitlines()))
    assert (evidence["tweets"], exported["tweets"]) == (2, "2")
    if not stored_by_an_earlier_release:
        assert (evidence["created"], exported["created"]) == (None, "")
