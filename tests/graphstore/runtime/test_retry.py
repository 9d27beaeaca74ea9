from threading import Event

import pytest

from graphstore.runtime import retry
from graphstore.runtime.errors import EnwalkError, Unavailable


class RecordingEvent(Event):
    """This event notes each pause in place of waiting."""

    def __init__(self):
        super().__init__()
        self.pauses = []

    def wait(self, timeout=None):
        self.pauses.append(timeout)
        return self.is_set()


def failing(monkeypatch, durations):
    """Return work that is unavailable once after each of these durations, and then succeeds."""
    clock, remaining = [0.0], list(durations)
    monkeypatch.setattr(retry, "monotonic", lambda: clock[0])

    def work():
        if not remaining:
            return "done"
        clock[0] += remaining.pop(0)
        raise Unavailable("The server is down.")

    return work


def test_the_pause_doubles_up_to_a_limit(monkeypatch, caplog):
    stop = RecordingEvent()
    assert retry.retry_unavailable(failing(monkeypatch, [30] * 7), stop) == "done"
    assert stop.pauses == [0.5, 1, 2, 4, 8, 8, 8]
    assert caplog.messages[0] == "The server is down. Trying again in 0.5 s."


def test_the_pause_starts_again_after_work_that_ran_for_long(monkeypatch):
    stop = RecordingEvent()
    retry.retry_unavailable(failing(monkeypatch, [0, 0, 0, 121, 0]), stop)
    assert stop.pauses == [0.5, 1, 2, 0.5, 1]


def test_a_stop_raises_the_outage_without_another_attempt(monkeypatch):
    stop = RecordingEvent()
    stop.set()
    with pytest.raises(Unavailable, match="down"):
        retry.retry_unavailable(failing(monkeypatch, [0]), stop)


@pytest.mark.parametrize("error", [EnwalkError, KeyboardInterrupt])
def test_other_errors_are_not_retried(error):
    def work():
        raise error

    stop = RecordingEvent()
    with pytest.raises(error):
        retry.retry_unavailable(work, stop)
    assert stop.pauses == []
