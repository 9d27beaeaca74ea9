"""The cause that is reported when work in another process fails."""

import os
import signal
from contextlib import nullcontext
from threading import Event

import pytest

import enwalk
from enwalk.service.subprocesses import run_in_subprocess


def wrong_key(store, settings):
    return {}["missing"]


def out_of_memory(store, settings):
    raise MemoryError


def killed(store, settings):
    os.kill(os.getpid(), signal.SIGKILL)


def terminated(store, settings):
    os.kill(os.getpid(), signal.SIGTERM)


def exits(store, settings):
    os._exit(3)


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (wrong_key, r"^KeyError: 'missing' \(in wrong_key, at .*test_subprocesses.py:\d+\)"),
        (out_of_memory, "^MemoryError"),
        (killed, "killed, perhaps for want of memory"),
        (terminated, "ended by signal 15"),
        (exits, "exit code 3"),
    ],
)
def test_the_real_cause_is_given(work, cause):
    with pytest.raises(enwalk.EnwalkError, match=cause):
        run_in_subprocess(work, nullcontext, enwalk.Enwalk().settings, Event(), lambda: None)
