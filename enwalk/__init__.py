"""enwalk finds the spammers in a social network. These names are its whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from enwalk import shadowing

if TYPE_CHECKING:
    from detector.estimator import Detector
    from enwalk.operations.embeddings import embed, walk, walk_arrays
    from enwalk.project import Enwalk
    from enwalk.studies.classifiers import evaluate_classifiers
    from enwalk.studies.simulation import demo, simulate
    from enwalk.studies.spam import evaluate_spam
    from enwalk.studies.tuning import tune
    from graphstore.runtime.errors import EnwalkError

__all__ = [
    "Detector",
    "Enwalk",
    "EnwalkError",
    "demo",
    "embed",
    "evaluate_classifiers",
    "evaluate_spam",
    "simulate",
    "tune",
    "walk",
    "walk_arrays",
]

# Imported on first use, so that the command line starts at once.
_MODULES = {
    "Detector": "detector.estimator",
    "Enwalk": "enwalk.project",
    "EnwalkError": "graphstore.runtime.errors",
    "demo": "enwalk.studies.simulation",
    "embed": "enwalk.operations.embeddings",
    "evaluate_classifiers": "enwalk.studies.classifiers",
    "evaluate_spam": "enwalk.studies.spam",
    "simulate": "enwalk.studies.simulation",
    "tune": "enwalk.studies.tuning",
    "walk": "enwalk.operations.embeddings",
    "walk_arrays": "enwalk.operations.embeddings",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'enwalk' has no attribute {name!r}")
    shadowing.check()
    return getattr(import_module(_MODULES[name]), name)
