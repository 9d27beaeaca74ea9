"""Tuning a project's walk weights, and saving them among its settings."""

import math
import os
import re
import time
import tomllib
from io import BytesIO
from pathlib import Path

import numpy as np

from detector.evaluation import tuning
from detector.evaluation.splits import in_parts
from detector.evaluation.tuning import TuningResult
from enwalk.output.files import FilePath, create_output
from enwalk.project import Enwalk
from enwalk.studies import reports
from graphstore.accounts.state import UNLABELLED
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.permissions import PRIVATE_FILE, create_private_folder
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.threads import cores
from ingest.study_tables import read_split
from walker.graph import Weights
from walker.plans import WalkPlan

_SETTING = re.compile(
    r"""^([ \t]*["']?weights["']?[ \t]*=[ \t]*)(?:\[(?:[^\]#]|#.*)*+\]|"[^"]*"|'[^']*')""", re.IGNORECASE | re.MULTILINE
)


def tune(
    project: Enwalk,
    out: FilePath | None = None,
    *,
    budget: float = 600,
    split: FilePath | None = None,
    save: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: OnStage = ignore_stage,
) -> TuningResult:
    """Search for `budget` seconds. Better weights go into the home's enwalk.toml, and the project uses them at once.

    With a published `split`, only the labels of its training and validation parts are read. `out` names an HTML report.
    """
    began = time.monotonic()
    require(0 < budget < math.inf, "The budget", "a number of seconds above 0", budget)
    plan = WalkPlan(weights=project.settings.weights, seed=seed, threads=cores() if threads is None else threads)
    if save and os.environ.get("ENWALK_WEIGHTS"):
        raise EnwalkError("ENWALK_WEIGHTS would outrank the weights that are saved: unset it, or use --dry-run.")
    parts = None if split is None else read_split(Path(split))
    reports.check_place(out, split)
    snapshot = project.snapshot()
    labels = snapshot.accounts.state["label"]
    if parts is not None:
        labels = np.where(in_parts(snapshot.accounts.ids, parts, "train", "validation"), labels, UNLABELLED)
    found = tuning.tune(snapshot, labels, plan, max(0, budget - (time.monotonic() - began)), progress)
    if out:
        reports.write(out, found)
    if save and found.weights != found.before:
        save_weights(project.settings.home / "enwalk.toml", found.weights)
        project.settings = project.settings.model_copy(update={"weights": found.weights})
    return found


def save_weights(path: Path, weights: Weights) -> None:
    """Every other byte of the file stays, and so do its owner and who may read it."""
    value = f"[{', '.join(f'{weight:g}' for weight in weights)}]"
    try:
        exists = path.exists()
        with path.open("r+b") if exists else BytesIO() as file:  # for writing, so that a read-only file is refused
            text = _with_weights(file.read().decode(), value)
        create_private_folder(path.parent)
        with create_output(path, guarded=False) as draft:
            if exists:
                os.chown(draft.name, path.stat().st_uid, path.stat().st_gid)
            else:
                os.fchmod(draft.fileno(), PRIVATE_FILE)
            draft.write(text.encode())
    except (OSError, ValueError, EnwalkError) as error:
        cause = str(getattr(error, "strerror", error)).rstrip(".")
        raise EnwalkError(f"{path} could not be changed ({cause}): set weights = {value} in it.") from error


def _with_weights(text: str, value: str) -> str:
    mark, body = text[: text.startswith("\ufeff")], text.removeprefix("\ufeff")
    edited, found = _SETTING.subn(rf"\g<1>{value}", body)
    if not found:  # at the top, where no table can claim it
        edited = f"weights = {value}" + ("\r\n" if "\r\n" in body else "\n") + body
    before, after = ({name.lower(): each for name, each in tomllib.loads(text).items()} for text in (body, edited))
    if after != before | tomllib.loads(f"weights = {value}"):
        raise ValueError("the edit would touch another setting")
    return mark + edited
