"""Finds the ids that a spreadsheet, a database or a data frame has changed by taking them for numbers."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

NO_VALUE = r"(?i:null|\(null\)|none|nil|nan|nat|na|n/a|#n/a|<na>|\\N|undefined)"
"""What programs write in a cell that has no value."""
STANDS_FOR_NONE = "stands for a missing value"
"""Ends the reason of a row that was rejected for such an id."""

_ACCOUNTS = ("account", "target")
_SAMPLE = 1_000
_NUMERIC_SHARE = 0.9

_GROUPED = r"[1-9][0-9]{0,2}(?:(?:[,'’\s][0-9]{3})+|(?:\.[0-9]{3}){1,2}|(?:\.[0-9]{3}){4,})"  # but no IP address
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
        self._kinds: dict[str, Counter[str]] = {name: Counter() for name in (*_ACCOUNTS, "id")}

    def mended(self, cells: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, str]]:
        """Return the rows whose ids are sound or could be mended, and why each other `row` is left out."""
        names = [name for name in self._kinds if name in cells]
        for name in names:
            self._kinds[name] += _kinds_of(cells[name])
        return mended(cells, filter(self._holds_numbers, names))

    def _holds_numbers(self, name: str) -> bool:
        kinds = self._kinds[name]
        if not kinds and name in _ACCOUNTS:
            kinds = sum((self._kinds[other] for other in _ACCOUNTS), Counter[str]())
        # A lone 007 is as likely a name as a number that was padded.
        numbers = kinds["number"] + (kinds["padded"] if kinds["padded"] > 1 else 0)
        return numbers > 0 and kinds["number"] + kinds["padded"] >= _NUMERIC_SHARE * kinds.total()


def mended(cells: pl.DataFrame, numeric: Iterable[str] = ()) -> tuple[pl.DataFrame, dict[int, str]]:
    """Do as `IdColumns.mended` does, given the columns that hold numbers."""
    numeric, faults = set(numeric), dict[int, str]()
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
        for row, given in suspects.filter(is_missing).iter_rows():
            faults[row] = f'{name} is missing: "{given}" {STANDS_FOR_NONE}'
        for row, given in suspects.filter(is_rounded).iter_rows():
            faults[row] = f'{name} "{given[:60]}" was written as a number, and may be rounded; save ids as text'
        if is_numeric:
            cells = cells.with_columns(pl.when(is_float).then(digits).otherwise(id))
    return (cells.filter(~pl.col("row").is_in(list(faults))) if faults else cells), faults


def _kinds_of(ids: pl.Series) -> Counter[str]:
    """Count the numbers, the numbers with a leading zero, and the names in an even sample of the ids."""
    ids = ids.drop_nulls()
    sample = ids.gather_every(len(ids) // _SAMPLE + 1)
    sample = sample.filter(~sample.str.contains(_MISSING)).unique()
    numbers, padded = int(sample.str.contains(_NUMBER).sum()), int(sample.str.contains(r"^0[0-9]+$").sum())
    return Counter(number=numbers - padded, padded=padded, name=len(sample) - numbers)
