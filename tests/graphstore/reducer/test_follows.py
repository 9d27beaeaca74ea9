from tests.support.events import (
    follow,
    follows,
    ingest,
    unfollow,
)


def test_a_late_follow_does_not_undo_a_newer_unfollow(store):
    ingest(store, unfollow("ann", "bob", day=5))
    ingest(store, follow("ann", "bob", day=2))
    assert follows(store) == []


def test_an_undated_event_is_the_oldest_and_at_equal_times_the_unfollow_wins(store):
    ingest(store, follow("ann", "bob", day=1), follow("ann", "cy", day=1))
    ingest(store, unfollow("ann", "bob"), unfollow("ann", "cy", day=1))
    assert follows(store) == [("ann", "bob")]


def test_an_unfollow_by_key_may_come_before_its_follow(store):
    ingest(store, unfollow("ann", key="k", day=3))
    ingest(store, follow("ann", "bob", day=2, key="k"), follow("cy", "bob", day=2, key="k"))
    assert follows(store) == [("cy", "bob")]
