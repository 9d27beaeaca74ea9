"""Finds NaN and infinity in a model. No number that a model keeps may be either: missing values are filled in first."""

import json
import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass

import msgspec
import numpy as np

from detector.ensemble.learners import Trees
from graphstore.columns import Array

_BYTES_AT_ONCE = 2**24


def non_finite_part(model: object, largest: float = math.inf) -> str | None:
    """Return the name of the first part that holds NaN or infinity, or None if there is none.

    Every field is visited, at any depth, except arrays of more than `largest` bytes.
    """
    return next((name for name, part in _parts(model, "") if not _is_finite(part, largest)), None)


def _parts(whole: object, name: str) -> Iterator[tuple[str, object]]:
    if isinstance(whole, msgspec.Struct):
        inner = msgspec.structs.asdict(whole)
    elif is_dataclass(whole) and not isinstance(whole, Trees):
        inner = {field.name: getattr(whole, field.name) for field in fields(whole)}
    elif isinstance(whole, dict):
        inner = whole
    elif isinstance(whole, list | tuple):
        inner = {str(place): each for place, each in enumerate(whole)}
    else:
        yield name, whole
        return
    for key, each in inner.items():
        yield from _parts(each, f"{name}.{key}" if name else key)


def _is_finite(part: object, largest: float) -> bool:
    if isinstance(part, Trees):
        return _has_finite_trees(part)
    if isinstance(part, np.ndarray):
        return part.dtype.kind != "f" or part.nbytes > largest or _is_finite_array(part)
    return not isinstance(part, float | np.floating) or math.isfinite(part)


def _is_finite_array(array: Array) -> bool:
    pieces = np.array_split(np.atleast_1d(array), 1 + array.nbytes // _BYTES_AT_ONCE)
    return all(np.isfinite(piece).all() for piece in pieces)


def _has_finite_trees(trees: Trees) -> bool:
    """A leaf's value must be finite. A split may be at infinity, where it only separates the missing values."""
    learner = json.loads(trees.booster.save_raw("json"))["learner"]
    base_scores = learner["learner_model_param"]["base_score"].strip("[]").split(",")
    nodes = (
        node
        for tree in learner["gradient_booster"]["model"]["trees"]
        for node in zip(tree["split_conditions"], tree["left_children"], strict=True)
    )
    return all(math.isfinite(float(score)) for score in base_scores) and all(
        math.isfinite(value) or (child >= 0 and math.isinf(value)) for value, child in nodes
    )
