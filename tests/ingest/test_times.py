"""Times as people, databases and spreadsheets write them."""

import polars as pl
import pytest

from ingest import times
from tests.support.platforms import TIME_US


@pytest.mark.parametrize(
    "text",
    ["202405311430", "20240531143000", "202405311430.0", "1717165800.0", "1717165800000.0", "1.7171658E+12", "1717165800000000000"],
)  # fmt: skip
def test_a_time_written_as_a_number(text):
    assert times.parse(pl.Series([text]))[0].item() == TIME_US


@pytest.mark.parametrize("text", ["202413311430", "240513", "1.71717E+12", "2.02405E+11", "24-05-13", "13/05/24"])
def test_a_time_that_could_mean_several_is_refused(text):
    time, fault = times.parse(pl.Series([text]))
    assert (time.item(), "write it as" in fault.item()) == (None, True)


@pytest.mark.parametrize(
    "text",
    [
        *("NULL", "nan", "NaT", "None", "\\N", "0", "0.0", "-62135596800", "0000-00-00 00:00:00", "0001-01-01"),
        *("0001-01-01T00:00:00+01:00", "0001-01-01T00:00:00Z", "1/1/0001 12:00:00 AM", "1970-01-01T00:00:00Z"),
        *("1970-01-01 01:00:00", "1900-01-01", "9999-12-31T23:59:59Z"),
    ],
)
def test_an_unset_time_is_no_time(text):
    assert [each.item() for each in times.parse(pl.Series([text]))] == [None, None]


def test_an_old_time_that_is_no_placeholder_is_kept():
    assert times.parse(pl.Series(["1970-01-01T00:00:05Z"]))[0].item() == 5_000_000


@pytest.mark.parametrize(
    "text",
    [
        *("2020-05-31T14:30:00Z", "2020-05-31T16:30:00.000+02:00", "2020-05-31 14:30:00", "2020-05-31T14:30"),
        *("20200531T143000Z", "2020/05/31 14:30", "31.05.2020 14:30", "5/31/2020 2:30 PM", "31 May 2020 15:30 GMT+1"),
        *("Sun May 31 14:30:00 +0000 2020", "1590935400", "1590935400000", " 2020-05-31 14:30:00 UTC "),
    ],
)
def test_spellings_of_one_time(text):
    assert times.parse(pl.Series([text]))[0].item() == 1_590_935_400_000_000


@pytest.mark.parametrize("text", ["01/02/2020", "01-02-03", "May 2020", "43982", "2020-02-30", "2020-05-31 14:30 XYZ"])
def test_a_time_that_would_need_a_guess_is_refused(text):
    time, fault = times.parse(pl.Series([text]))
    assert time.item() is None
    assert "write it as" in fault.item()
