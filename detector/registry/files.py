"""A model as a folder of JSON and numpy arrays. Nothing is pickled."""

import math
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from detector.ensemble.blending import BaseLearner, FoldModel
from detector.ensemble.calibration import Calibration
from detector.ensemble.learners import Kernel, Linear, Trees
from detector.ensemble.stack import FOLDS, Frozen, Stack
from detector.ensemble.thresholds import HeldOut
from detector.features.circles import Circles, Lexicon
from detector.features.neighbours import Table
from detector.model import Learned, Model, TrainingReport, WarmStart
from detector.registry.checksums import (
    FORMAT_VERSION,
    MANIFEST,
    SMALL_FILE,
    Checksum,
    DamagedModel,
    UnusableModel,
    checksums_of,
    reading,
    verify_checksums,
)
from detector.registry.finiteness import non_finite_part
from graphstore.columns import Array
from graphstore.runtime import memory_maps
from graphstore.runtime.durability import flush
from graphstore.runtime.permissions import write_private_file

_Kind = Literal["trees", "linear", "kernel"]
_KINDS: dict[type, _Kind] = {Trees: "trees", Linear: "linear", Kernel: "kernel"}


class _Expert(msgspec.Struct):
    kind: _Kind
    files: str
    """How the names of its files start."""
    columns: list[int]
    share: float


class _Member(msgspec.Struct):
    experts: list[_Expert]
    intercept: float


class _Layout(msgspec.Struct):
    calibration: Calibration
    features: list[str]
    surroundings: list[str]
    labels: list[str]
    # Format 1 has none of these.
    habits: list[str] | None = None
    members: list[_Member] | None = None
    steps: int | None = None


class _Manifest(msgspec.Struct):
    format: int
    report: TrainingReport
    layout: _Layout | None
    checksums: dict[str, Checksum] | None = None


def write(model: Model, folder: Path) -> None:
    """Save a model in an empty folder. One that holds NaN or infinity is refused."""
    if part := non_finite_part(model):
        raise UnusableModel(
            f"The new model was not saved, because it holds NaN or infinity (in {part}). The model in use stays."
        )
    layout = None
    if model.learned:
        layout, arrays = _taken_apart(model.learned)
        for name, array in arrays.items():
            memory_maps.save(folder / f"{name}.npy", array)
            memory_maps.release_pages()
        write_private_file(folder / "ids.json", msgspec.json.encode(model.learned.ids.to_list()))
    manifest = _Manifest(FORMAT_VERSION, model.report, layout)
    manifest.checksums = checksums_of(folder, msgspec.json.encode(manifest))
    write_private_file(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    flush(folder)


def read(folder: Path, thorough: bool = False) -> Model:
    """Load a model, or raise `UnusableModel`. Only if it is to be `thorough` is every byte of its large files checked."""
    try:
        has_checksums = verify_checksums(folder, large_files=thorough)
    except DamagedModel:
        _explain_damage(folder)
        raise
    with reading(folder):
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
        model = Model(manifest.report, _put_together(folder, manifest.layout) if manifest.layout else None)
        # A model with checksums was checked when it was saved.
        part = None if has_checksums else non_finite_part(model, math.inf if thorough else SMALL_FILE)
    if part:
        raise DamagedModel(folder, f"it holds NaN or infinity, in {part}")
    return model


def _explain_damage(folder: Path) -> None:
    """Raise an error that says more than a checksum can, if a small array holds NaN or infinity."""
    for path in folder.glob("*.npy"):
        with suppress(DamagedModel), reading(folder):
            if non_finite_part({path.name: memory_maps.open_read_only(path)}, SMALL_FILE):
                break
    else:
        return
    raise DamagedModel(folder, f"it holds NaN or infinity, in {path.name}")


def _taken_apart(learned: Learned) -> tuple[_Layout, dict[str, Array]]:
    def parts(prefix: str, whole: Any) -> dict[str, Array]:
        if isinstance(whole, Trees):
            return {f"{prefix}-trees": whole.to_bytes()}
        return {f"{prefix}-{part.name}": getattr(whole, part.name) for part in fields(whole)}

    stack, frozen, members = learned.stack, learned.stack.frozen, []
    arrays = {"vectors": frozen.vectors, "folds": learned.folds, "surroundings": frozen.surroundings.values}
    arrays |= parts("held-out", learned.held_out)
    if circles := frozen.circles:
        arrays |= {"vector-centre": np.asarray(frozen.vector_centre), "habits": circles.habits.values}
        arrays |= {"start": circles.start} | parts("names", circles.names) | parts("wordings", circles.wordings)
    if warm_start := learned.warm_start:
        arrays |= {"contexts": warm_start.contexts, "activity": warm_start.activity}
    for fold, member in enumerate(stack.members):
        arrays[f"{fold}-labels"] = member.labels.values
        members.append(_Member([], member.intercept))
        for place, expert in enumerate(member.experts):
            kind, files = _KINDS[type(expert.learner)], f"{fold}-{place}"
            arrays |= parts(files, expert.learner)
            members[fold].experts.append(_Expert(kind, files, expert.columns.tolist(), expert.share))
    names = stack.names, frozen.surroundings.names, stack.members[0].labels.names
    habits, steps = circles.habits.names if circles else None, warm_start.steps if warm_start else None
    return _Layout(learned.calibration, *names, habits, members, steps), arrays


def _put_together(folder: Path, layout: _Layout) -> Learned:
    def array(name: str) -> Array:
        """A small one is copied into memory, where later damage to its file cannot reach a running detector."""
        mapped = memory_maps.open_read_only(folder / f"{name}.npy")
        return mapped.copy() if mapped.nbytes <= SMALL_FILE else mapped

    def whole(prefix: str, kind: type) -> Any:
        if kind is Trees:
            return Trees.of_bytes(array(f"{prefix}-trees"))
        return kind(*(array(f"{prefix}-{part.name}") for part in fields(kind)))

    def expert(saved: _Expert) -> BaseLearner:
        kind = next(kind for kind, name in _KINDS.items() if name == saved.kind)
        return BaseLearner(whole(saved.files, kind), np.array(saved.columns), saved.share)

    members = [
        FoldModel(Table(layout.labels, array(f"{fold}-labels")), list(map(expert, saved.experts)), saved.intercept)
        for fold, saved in enumerate(layout.members or _members_of_format_1(layout))
    ]
    centre, circles = None, None
    if layout.habits is not None:
        centre, habits = array("vector-centre"), Table(layout.habits, array("habits"))
        circles = Circles(habits, array("start"), whole("names", Lexicon), whole("wordings", Lexicon))
    frozen = Frozen(array("vectors"), Table(layout.surroundings, array("surroundings")), centre, circles)
    ids = pl.Series(msgspec.json.decode((folder / "ids.json").read_bytes(), type=list[str]), dtype=pl.String)
    warm_start = WarmStart(array("contexts"), array("activity"), layout.steps) if layout.steps else None
    folds = array("folds")
    by_account = [folds, frozen.vectors, frozen.surroundings.values, *(each.labels.values for each in members)]
    by_account += [circles.start, circles.habits.values] if circles else []
    by_account += [warm_start.contexts, warm_start.activity] if warm_start else []
    if any(len(each) != len(ids) for each in by_account):
        raise DamagedModel(folder, "its arrays do not have a row for each of its accounts")
    stack = Stack(frozen, members, layout.features)
    return Learned(ids, folds, stack, layout.calibration, whole("held-out", HeldOut), warm_start)


def _members_of_format_1(layout: _Layout) -> list[_Member]:
    every = list(range(len(layout.features)))
    return [
        _Member([_Expert("trees", str(fold), every, 0.75), _Expert("linear", str(fold), every, 0.25)], 0)
        for fold in range(FOLDS)
    ]
