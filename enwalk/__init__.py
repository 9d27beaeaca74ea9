"""enwalk finds the spammers in a social network. These names are its whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detector.estimator import Detector
    from enwalk.embeddings import embed, walk
    from enwalk.project import Enwalk
    from enwalk.simulation import demo, simulate
    from graphstore.errors import EnwalkError

__all__ = ["Detector", "Enwalk", "EnwalkError", "demo", "embed", "simulate", "walk"]

# Imported on first use, so that the command line starts at once.
_MODULES = {
    "Detector": "detector.estimator",
    "Enwalk": "enwalk.project",
    "EnwalkError": "graphstore.errors",
    "demo": "enwalk.simulation",
    "embed": "enwalk.embeddings",
    "simulate": "enwalk.simulation",
    "walk": "enwalk.embeddings",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'enwalk' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
