"""Find the ids that a spreadsheet, a database or a data frame has changed by taking them for numbers."""

from collections import Counter
from collections.abc import Container

import polars as pl

NO_VALUE = r"(?i:null|\(null\)|none|nil|nan|nat|na|n/a|#n/a|<na>|\\N|undefined)"
"""Matches what programs write in a cell that has no value."""
MISSING_ID = "stands for a missing value"
"""Ends the reason of a row that was rejected because its id is such a word."""

_ACCOUNT_FIELDS = ("account", "target")
_SAMPLE_SIZE = 1_000
_MIN_NUMERIC_SHARE = 0.9

_GROUPED = r"[1-9][0-9]{0,2}(?:(?:[,'’\s][0-9]{3})+|(?:\.[0-9]{3}){1,2}|(?:\.[0-9]{3}){4,})"  # Not an IP address.
_EXPONENT = r"[0-9]+(?:[.,][0-9]*)?[eE][+-]?[0-9]{1,3}"
_FLOAT = r"-?[0-9]+[.,]0+"
_NUMBER = rf"^(?:-?[0-9]+|{_FLOAT}|{_EXPONENT}|{_GROUPED})$"
_MISSING = rf"^{NO_VALUE}$"
_SUSPECT = rf"^(?:{NO_VALUE}|{_FLOAT}|{_EXPONENT}|{_GROUPED})$"
# These are no names, whatever else their column holds. A hexadecimal id such as 12e45 may be one.
_NEVER_A_NAME = r"^(?i:\\N|#n/a|<na>|\(null\))$"
_SURELY_ROUNDED = r"^(?:[0-9]+[.,][0-9]+[eE][+-]?[0-9]{1,3}|[0-9]+[eE]\+[0-9]{1,3}|[0-9]{1,3}(?:[,\s][0-9]{3}){2,})$"


class IdColumns:
    """Checks the id columns of one table, a part at a time, and remembers which of them hold numbers.

    Among numbers, 1001.0 is the id 1001 and NULL is no id. Among names, both are ids as they stand.
    """

    def __init__(self) -> None:
        self._kinds: dict[str, Counter[str]] = {name: Counter() for name in (*_ACCOUNT_FIELDS, "id")}

    def repair(self, cells: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, str]]:
        """Return the rows whose ids are valid or could be repaired, and the reason to reject each other `row`."""
        names = [name for name in self._kinds if name in cells]
        for name in names:
            self._kinds[name] += _count_kinds(cells[name])
        return repair(cells, list(filter(self._holds_numbers, names)))

    def _holds_numbers(self, name: str) -> bool:
        kinds = self._kinds[name]
        if not kinds and name in _ACCOUNT_FIELDS:
            kinds = sum((self._kinds[other] for other in _ACCOUNT_FIELDS), Counter[str]())
        # A lone 007 is as likely a name as a number that was padded.
        numbers = kinds["number"] + (kinds["padded"] if kinds["padded"] > 1 else 0)
        return numbers > 0 and kinds["number"] + kinds["padded"] >= _MIN_NUMERIC_SHARE * kinds.total()


def repair(cells: pl.DataFrame, numeric: Container[str] = ()) -> tuple[pl.DataFrame, dict[int, str]]:
    """Return the rows with valid or repaired ids, and the reason to reject each other, given the columns of numbers."""
    faults: dict[int, str] = {}
    for name in filter(cells.__contains__, ("id", "target", "account")):
        is_suspect = cells[name].str.contains(_SUSPECT)
        if not is_suspect.any():
            continue
        id, is_numeric = pl.col(name), name in numeric
        is_float, digits = id.str.contains(f"^{_FLOAT}$"), id.str.replace(r"[.,]0+$", "")
        is_missing = id.str.contains(_MISSING if is_numeric else _NEVER_A_NAME)
        is_rounded = id.str.contains(rf"^(?:{_EXPONENT}|{_GROUPED})$" if is_numeric else _SURELY_ROUNDED)
        is_rounded |= is_float & (digits.cast(pl.Float64, strict=False).abs() >= 2**53)
        suspects = cells.select("row", name).filter(is_suspect)
        for row, value in suspects.filter(is_missing).iter_rows():
            faults[row] = f'{name} is missing: "{value}" {MISSING_ID}'
        for row, value in suspects.filter(is_rounded).iter_rows():
            faults[row] = f'{name} "{value[:60]}" was written as a number, and may be rounded; save ids as text'
        if is_numeric:
            cells = cells.with_columns(pl.when(is_float).then(digits).otherwise(id))
    return (cells.filter(~pl.col("row").is_in(list(faults))) if faults else cells), faults


def _count_kinds(ids: pl.Series) -> Counter[str]:
    """Count the numbers, the numbers with a leading zero, and the names in an even sample of the ids."""
    ids = ids.drop_nulls()
    sample = ids.gather_every(len(ids) // _SAMPLE_SIZE + 1)
    sample = sample.filter(~sample.str.contains(_MISSING)).unique()
    numbers, padded = int(sample.str.contains(_NUMBER).sum()), int(sample.str.contains(r"^0[0-9]+$").sum())
    return Counter(number=numbers - padded, padded=padded, name=len(sample) - numbers)
