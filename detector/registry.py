"""Which model is in use. Models are folders that all roles share; the store names the current one."""

import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from graphstore.errors import EnwalkError
from graphstore.store import Store

if TYPE_CHECKING:
    from detector.model import Model

MODELS = "model"


class Registry:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder

    def current(self) -> str | None:
        return self._store.read(lambda tx: tx.records.get(MODELS, ["current"])).get("current")

    def add(self, model: "Model") -> str:
        """Save the model whole, and only then make it current, so that a crash leaves the one before in use."""
        from detector import model_files

        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        (self._folder / name).mkdir(parents=True)
        model_files.write(model, self._folder / name)
        self._store.write(lambda tx: tx.records.put(MODELS, {"current": name}))
        return name

    def load(self) -> "Model":
        from detector import model_files

        if (name := self.current()) is None:
            raise EnwalkError("There is no model yet: run enwalk train first.")
        return model_files.read(self._folder / name)
