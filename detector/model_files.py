"""A model as a folder of JSON and numpy arrays. Nothing is pickled."""

import os
from dataclasses import fields
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from detector.calibration import Calibration
from detector.features import Table
from detector.learners import Linear, Trees
from detector.model import Learned, Model, Report
from detector.stack import FOLDS, Member, Stack
from detector.thresholds import HeldOut
from graphstore.columns import Array
from graphstore.errors import EnwalkError

FORMAT_VERSION = 1

_LINEAR = [part.name for part in fields(Linear)]
_HELD_OUT = [part.name for part in fields(HeldOut)]


class _Stamp(msgspec.Struct):
    format: int


class _Layout(msgspec.Struct):
    calibration: Calibration
    features: list[str]
    surroundings: list[str]
    labels: list[str]


class _Manifest(_Stamp):
    report: Report
    layout: _Layout | None


def write(model: Model, folder: Path) -> None:
    layout, learned = None, model.learned
    if learned:
        stack = learned.stack
        layout = _Layout(learned.calibration, stack.names, stack.surroundings.names, stack.members[0].labels.names)
        arrays = {"vectors": learned.vectors, "folds": learned.folds, "surroundings": stack.surroundings.values}
        arrays |= {f"held-out-{part}": getattr(learned.held_out, part) for part in _HELD_OUT}
        for fold, member in enumerate(stack.members):
            arrays |= {f"{fold}-labels": member.labels.values, f"{fold}-trees": member.trees.to_bytes()}
            arrays |= {f"{fold}-{part}": getattr(member.linear, part) for part in _LINEAR}
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array, allow_pickle=False)
        (folder / "ids.json").write_bytes(msgspec.json.encode(learned.ids.to_list()))
    manifest = msgspec.json.encode(_Manifest(FORMAT_VERSION, model.report, layout))
    (folder / "model.json").write_bytes(msgspec.json.format(manifest))
    for path in folder.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def read(folder: Path) -> Model:
    try:
        text = (folder / "model.json").read_bytes()
        if (version := msgspec.json.decode(text, type=_Stamp).format) > FORMAT_VERSION:
            raise EnwalkError(
                f"The model {folder} has format {version}, but this enwalk reads up to {FORMAT_VERSION}: upgrade enwalk."
            )
        manifest = msgspec.json.decode(text, type=_Manifest)
        return Model(manifest.report, _learned(folder, manifest.layout) if manifest.layout else None)
    except (OSError, ValueError, EOFError, msgspec.DecodeError) as error:
        cause = str(error).partition("\n")[0]
        raise EnwalkError(f"The model {folder} cannot be read ({cause}): run enwalk train.") from error


def _learned(folder: Path, layout: _Layout) -> Learned:
    def array(name: str) -> Array:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r", allow_pickle=False))

    members = [
        Member(
            Table(layout.labels, array(f"{fold}-labels")),
            Trees.of_bytes(array(f"{fold}-trees")),
            Linear(*(array(f"{fold}-{part}") for part in _LINEAR)),
        )
        for fold in range(FOLDS)
    ]
    ids = pl.Series(msgspec.json.decode((folder / "ids.json").read_bytes(), type=list[str]), dtype=pl.String)
    stack = Stack(Table(layout.surroundings, array("surroundings")), members, layout.features)
    held_out = HeldOut(*(array(f"held-out-{part}") for part in _HELD_OUT))
    return Learned(ids, array("vectors"), array("folds"), stack, layout.calibration, held_out)
