"""A model as a folder of JSON and numpy arrays. Nothing is pickled."""

from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from detector.calibration import Calibration
from detector.circles import Circles, Lexicon
from detector.experts import Expert, Member
from detector.features import Table
from detector.learners import Kernel, Linear, Trees
from detector.model import Groundwork, Learned, Model, Report
from detector.stack import FOLDS, Frozen, Stack
from detector.thresholds import HeldOut
from graphstore import mapping
from graphstore.columns import Array
from graphstore.durability import flush
from graphstore.errors import EnwalkError

FORMAT_VERSION = 2

_Kind = Literal["trees", "linear", "kernel"]
_KINDS: dict[type, _Kind] = {Trees: "trees", Linear: "linear", Kernel: "kernel"}


class _Stamp(msgspec.Struct):
    format: int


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


class _Manifest(_Stamp):
    report: Report
    layout: _Layout | None


def write(model: Model, folder: Path) -> None:
    layout = None
    if model.learned:
        layout, arrays = _taken_apart(model.learned)
        for name, array in arrays.items():
            mapping.save(folder / f"{name}.npy", array)
            mapping.let_go()
        (folder / "ids.json").write_bytes(msgspec.json.encode(model.learned.ids.to_list()))
    manifest = msgspec.json.encode(_Manifest(FORMAT_VERSION, model.report, layout))
    (folder / "model.json").write_bytes(msgspec.json.format(manifest))
    flush(folder)


def read(folder: Path) -> Model:
    try:
        text = (folder / "model.json").read_bytes()
        if (version := msgspec.json.decode(text, type=_Stamp).format) > FORMAT_VERSION:
            raise EnwalkError(
                f"The model {folder} has format {version}, but this enwalk reads up to {FORMAT_VERSION}: upgrade enwalk."
            )
        manifest = msgspec.json.decode(text, type=_Manifest)
        return Model(manifest.report, _put_together(folder, manifest.layout) if manifest.layout else None)
    except (OSError, ValueError, EOFError, msgspec.DecodeError) as error:
        cause = str(error).partition("\n")[0]
        raise EnwalkError(f"The model {folder} cannot be read ({cause}): run enwalk train.") from error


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
    if groundwork := learned.groundwork:
        arrays |= {"contexts": groundwork.contexts, "activity": groundwork.activity}
    for fold, member in enumerate(stack.members):
        arrays[f"{fold}-labels"] = member.labels.values
        members.append(_Member([], member.intercept))
        for place, expert in enumerate(member.experts):
            kind, files = _KINDS[type(expert.learner)], f"{fold}-{place}"
            arrays |= parts(files, expert.learner)
            members[fold].experts.append(_Expert(kind, files, expert.columns.tolist(), expert.share))
    names = stack.names, frozen.surroundings.names, stack.members[0].labels.names
    habits, steps = circles.habits.names if circles else None, groundwork.steps if groundwork else None
    return _Layout(learned.calibration, *names, habits, members, steps), arrays


def _put_together(folder: Path, layout: _Layout) -> Learned:
    def array(name: str) -> Array:
        return mapping.opened(folder / f"{name}.npy")

    def whole(prefix: str, kind: type) -> Any:
        if kind is Trees:
            return Trees.of_bytes(array(f"{prefix}-trees"))
        return kind(*(array(f"{prefix}-{part.name}") for part in fields(kind)))

    def expert(saved: _Expert) -> Expert:
        kind = next(kind for kind, name in _KINDS.items() if name == saved.kind)
        return Expert(whole(saved.files, kind), np.array(saved.columns), saved.share)

    members = [
        Member(Table(layout.labels, array(f"{fold}-labels")), list(map(expert, saved.experts)), saved.intercept)
        for fold, saved in enumerate(layout.members or _members_of_format_1(layout))
    ]
    centre, circles = None, None
    if layout.habits is not None:
        centre, habits = array("vector-centre"), Table(layout.habits, array("habits"))
        circles = Circles(habits, array("start"), whole("names", Lexicon), whole("wordings", Lexicon))
    frozen = Frozen(array("vectors"), Table(layout.surroundings, array("surroundings")), centre, circles)
    ids = pl.Series(msgspec.json.decode((folder / "ids.json").read_bytes(), type=list[str]), dtype=pl.String)
    groundwork = Groundwork(array("contexts"), array("activity"), layout.steps) if layout.steps else None
    stack = Stack(frozen, members, layout.features)
    return Learned(ids, array("folds"), stack, layout.calibration, whole("held-out", HeldOut), groundwork)


def _members_of_format_1(layout: _Layout) -> list[_Member]:
    every = list(range(len(layout.features)))
    return [
        _Member([_Expert("trees", str(fold), every, 0.75), _Expert("linear", str(fold), every, 0.25)], 0)
        for fold in range(FOLDS)
    ]
