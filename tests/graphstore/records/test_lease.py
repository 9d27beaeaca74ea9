import pytest

from graphstore.records.lease import Lease, LeaseLost


def test_a_lease_admits_one_holder_and_fences_out_one_that_let_it_lapse(store):
    first, second, third = Lease("job", 0), Lease("job", 60), Lease("job", 60)
    assert store.write(first.acquire)
    assert store.write(second.acquire)
    assert not store.write(third.acquire)
    with pytest.raises(LeaseLost):
        store.write(first.fence)
    store.write(second.release)
    assert store.write(third.acquire)
