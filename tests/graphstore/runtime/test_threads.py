import numpy as np
import pytest

from graphstore.columns import offsets_from_lengths
from graphstore.runtime.threads import map_in_threads, split_by_work


@pytest.mark.parametrize("seed", range(5))
def test_slices_cover_every_row_once_and_pass_their_size_by_at_most_one_row(seed):
    work = np.random.default_rng(seed).choice([0, 0, 1, 7, 250], 200)
    slices = split_by_work(offsets_from_lengths(work), 100)
    assert [row for rows in slices for row in range(200)[rows]] == list(range(200))
    assert all(work[rows][:-1].sum() < 100 for rows in slices)
    assert len(slices) <= work.sum() // 100 + 2


def test_rows_with_no_work_give_no_slice():
    assert split_by_work(np.zeros(4, int), 100) == []


def test_results_come_in_order_and_only_a_few_items_are_drawn_ahead():
    items = iter(range(100))
    results = map_in_threads(lambda item: -item, items, 2)
    assert next(results) == 0
    assert next(items) == 5
    assert list(results) == [-item for item in range(1, 100) if item != 5]
