"""Saves and loads a model, by following the fields of its dataclasses and their types.

So no family of features and no learner has code of its own for this. Each of those is saved with the `name` of its
class, which is looked up in a fixed list: a model's files can never make enwalk run other code.
"""

import json
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np
import polars as pl
import xgboost

from detector.features.families import FAMILIES
from detector.features.family import Family
from detector.features.tables import PerAccount
from detector.learners import LEARNERS, Learner
from detector.model import LearnedState, Model, TrainingReport
from detector.registry import packed
from detector.registry.packed import Layout, PackedState, UnusableModel
from graphstore.columns import Array

_FieldPath = tuple[str, ...]

_STRUCTURAL_FIELDS = {"stack", "fold_models", "families", "learners", "learner", "table", "values"}
"""An array's file is named by the path of fields that leads to it, less these."""


class MissingFamily(UnusableModel):
    """A model's files are whole, but it was trained with a family of features or a learner that has been removed."""


def write(model: Model, folder: Path) -> None:
    """Save a model in an empty folder. One that holds NaN or infinity is refused."""
    _map_leaves(_require_finite, msgspec.to_builtins(model.report), ("report",))
    packed.write_packed(folder, model.report, pack(model.learned) if model.learned else None)


def read(folder: Path, thorough: bool = False) -> Model:
    """Load a model, or raise `UnusableModel`. With `thorough`, every byte of its large files is checked too."""
    manifest = packed.read_manifest(folder, thorough)
    state = packed.read_packed(folder, manifest, thorough)
    with packed.reading(folder):
        learned = unpack(state, check_trees=manifest.checksums is None) if state else None
        return Model(msgspec.json.decode(manifest.report, type=TrainingReport), learned)


def pack(learned: LearnedState) -> PackedState:
    """Turn what a model has learned into plain data, if it is finite. An array that fields share is packed once."""
    arrays: dict[str, Array] = {}
    per_account: dict[str, bool] = {}
    names: dict[int, str] = {}

    def pack_leaf(leaf: Any, path: _FieldPath, is_per_account: bool) -> Any:
        if id(leaf) not in names:
            _require_finite(leaf, path)
            if isinstance(leaf, np.generic):
                return leaf.item()
            if not isinstance(leaf, np.ndarray | xgboost.Booster):
                return None if leaf is learned.ids else leaf
            name = "-".join(part for part in path if part not in _STRUCTURAL_FIELDS)
            names[id(leaf)] = name = f"{name}-{len(arrays)}" if name in arrays else name
            arrays[name] = leaf if isinstance(leaf, np.ndarray) else np.frombuffer(leaf.save_raw("ubj"), np.uint8)
        name = names[id(leaf)]
        per_account[name] = is_per_account or per_account.get(name, False)
        return name

    return PackedState(Layout(_map_leaves(pack_leaf, learned), per_account), arrays, learned.ids.to_list())


def unpack(state: PackedState, check_trees: bool = False) -> LearnedState:
    """Turn plain data back into what a model has learned. With `check_trees`, its trees must be finite."""

    def decode(kind: type, saved: Any) -> Any:
        if kind in (Family, Learner):
            classes = {each.name: each for each in (FAMILIES if kind is Family else LEARNERS)}
            if saved["class"] not in classes:
                raise MissingFamily(f'The model needs "{saved["class"]}", which this enwalk lacks: run enwalk train.')
            return msgspec.convert(saved, classes[saved["class"]], dec_hook=decode)
        if kind is xgboost.Booster:
            trees = xgboost.Booster({"nthread": 1}, model_file=bytearray(state.arrays[saved].tobytes()))
            if check_trees and not _is_finite(trees):
                raise ValueError(f"it holds NaN or infinity, in {saved}.npy")
            return trees
        return pl.Series(state.ids, dtype=pl.String) if kind is pl.Series else state.arrays[saved]

    return msgspec.convert(state.layout.state, LearnedState, dec_hook=decode)


def _map_leaves(
    visit: Callable[[Any, _FieldPath, bool], Any], node: Any, path: _FieldPath = (), per_account: bool = False
) -> Any:
    """Return nested dataclasses, dicts and lists as dicts and lists, with what `visit` makes of everything else.

    `visit` is given a value, the path that leads to it, and whether its field's type holds `PerAccount`.
    """
    if is_dataclass(node):
        types = get_type_hints(type(node), include_extras=True)
        mapped: dict[str, Any] = {"class": node.name} if isinstance(node, Family | Learner) else {}
        for name in (field.name for field in fields(node)):
            mapped[name] = _map_leaves(visit, getattr(node, name), (*path, name), _holds_per_account(types[name]))
        return mapped
    if isinstance(node, dict):
        return {key: _map_leaves(visit, each, (*path, str(key)), per_account) for key, each in node.items()}
    if isinstance(node, list | tuple):
        return [_map_leaves(visit, each, (*path, str(place)), per_account) for place, each in enumerate(node)]
    return visit(node, path, per_account)


def _holds_per_account(annotation: Any) -> bool:
    return annotation == PerAccount or any(map(_holds_per_account, get_args(annotation)))


def _require_finite(leaf: object, path: _FieldPath, _per_account: bool = False) -> None:
    if not _is_finite(leaf):
        problem = f"it holds NaN or infinity (in {'.'.join(path)})"
        raise UnusableModel(f"The new model was not saved, because {problem}. The model in use stays.")


def _is_finite(leaf: object) -> bool:
    """Return whether a value is free of NaN and infinity. A tree may split at infinity, to set missing values apart."""
    if isinstance(leaf, np.ndarray):
        return packed.is_finite(leaf)
    if not isinstance(leaf, xgboost.Booster):
        return not isinstance(leaf, float | np.floating) or math.isfinite(leaf)
    learner = json.loads(leaf.save_raw("json"))["learner"]
    for tree in learner["gradient_booster"]["model"]["trees"]:
        for value, child in zip(tree["split_conditions"], tree["left_children"], strict=True):
            if math.isnan(value) or (math.isinf(value) and child < 0):
                return False
    base_scores = learner["learner_model_param"]["base_score"].strip("[]").split(",")
    return all(math.isfinite(float(score)) for score in base_scores)
