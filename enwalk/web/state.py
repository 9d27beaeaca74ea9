"""What the requests of one process share: the project, the model in use, and the lists."""

import time
from threading import Lock
from typing import TYPE_CHECKING

from enwalk.operations import lists
from enwalk.review.evidence import ActiveModel
from graphstore.records.totals import totals

if TYPE_CHECKING:
    from enwalk.project import Enwalk


class AppState:
    def __init__(self, project: "Enwalk") -> None:
        self.project, self.store, self.lists = project, project.store, lists.in_force(project.settings, project.store)
        self._loading = Lock()
        self._judge: ActiveModel | None = None
        self._labels, self._rested = -1, 0.0

    def judge(self) -> ActiveModel | None:
        """None until there is a model."""
        name = self.project.models.current()
        with self._loading:
            if self._judge and self._judge.name != name:
                self._judge = None  # even if there is no next one: this one may hold an erased account
            if name and self._judge is None:
                self._judge = ActiveModel.of(self.store, name, self.project.models.load(name))
            return self._judge

    def freshen(self) -> None:
        """Between requests, so that none waits for a new model or for the spammers that have been labelled since."""
        judge, labels, began = self.judge(), self.store.read(totals)["labels"], time.monotonic()
        if judge and labels != self._labels and began >= self._rested:
            fresh = ActiveModel.of(self.store, judge.name, judge.model)
            with self._loading:
                self._judge = fresh if self._judge is judge else self._judge
            self._labels, self._rested = labels, began + 20 * (time.monotonic() - began)
