from enwalk.review.accounts import search
from tests.support.events import apply, event


def test_an_account_is_found_by_its_id_or_by_its_handle_however_it_is_typed(store):
    apply(store, *(event("profile", id, handle=handle) for id, handle in [("1", "Ann"), ("2", "@bob"), ("bob", None)]))
    for text, ids in {
        "1": ["1"],
        " 1 ": ["1"],
        "Ann": ["1"],
        "@aNN ": ["1"],
        "bob": ["bob", "2"],
        "an": [],
        "%": [],
    }.items():
        assert [match.account for match in search(store, text)] == ids
