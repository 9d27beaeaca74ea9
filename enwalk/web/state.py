"""Holds what the requests of one process share: the store, the settings, the lists and the model in use."""

import time
from threading import Lock

from detector.registry.versions import Registry
from enwalk.operations import lists
from enwalk.review.active_model import ActiveModel
from enwalk.settings import Settings
from graphstore.records.totals import totals
from graphstore.store import Store


class AppState:
    """Holds the state that the routes are given. It is safe to share between threads."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.registry = Registry(store, settings.models_folder)
        self.lists = lists.in_force(store, settings)
        self._lock = Lock()
        self._model: ActiveModel | None = None
        self._labels, self._next_refresh = -1, 0.0

    def model(self) -> ActiveModel | None:
        """Return the model in use, or None until there is one."""
        name = self.registry.current()
        with self._lock:
            if self._model and self._model.name != name:
                self._model = None  # It goes even if there is no next one, since it may hold an erased account.
            if name and self._model is None:
                self._model = ActiveModel.create(self.store, name, self.registry.load(name))
            return self._model

    def refresh_model(self) -> None:
        """Load a new model, and the spammers labelled since, between requests so that none has to wait for them."""
        model, labels, began = self.model(), self.store.read(totals)["labels"], time.monotonic()
        if model and labels != self._labels and began >= self._next_refresh:
            fresh = ActiveModel.create(self.store, model.name, model.model)
            with self._lock:
                self._model = fresh if self._model is model else self._model
            self._labels, self._next_refresh = labels, began + 20 * (time.monotonic() - began)
