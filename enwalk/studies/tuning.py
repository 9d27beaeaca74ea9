"""Tunes a project's walk weights, and saves them in its settings file."""

import math
import os
import re
import time
import tomllib
from io import BytesIO
from pathlib import Path

import numpy as np

from detector.evaluation.splits import in_parts
from detector.evaluation.tuning import TuningResult, tune_weights
from enwalk.operations.project import Project
from enwalk.output.files import FilePath, create_output
from enwalk.studies.reports.files import check_report_path, write_report
from graphstore.accounts.state import UNLABELLED
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.files import PRIVATE_FILE, create_private_folder
from graphstore.runtime.keywords import checked_keywords
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.threads import cpu_count
from ingest.study_tables import read_split
from walker.graph import DynamicsWeights
from walker.plans import WalkPlan

_WEIGHTS_SETTING = re.compile(
    r"""^([ \t]*["']?weights["']?[ \t]*=[ \t]*)(?:\[(?:[^\]#]|#.*)*+\]|"[^"]*"|'[^']*')""", re.IGNORECASE | re.MULTILINE
)
"""Matches `weights = `, which is group 1, and its value: a string, or an array that may hold comments."""


@checked_keywords
def tune(
    project: Project,
    out: FilePath | None = None,
    *,
    budget: float = 600,
    split: FilePath | None = None,
    save: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: OnStage = ignore_stage,
) -> TuningResult:
    """Search for the walk weights under which the default detector does best on a project's labels.

    Weights are judged by the held-out AUPRC that `train` reports. New ones are accepted only if they also beat the
    present ones on fresh seeds. No model is stored.

    Args:
        project: An open `Enwalk`.
        out: The HTML report to write, with its figures in a JSON file beside it. By default there is none.
        budget: The seconds to spend. There must be time for four trainings.
        split: The path of a published table of account,split. Only its training and validation labels are read.
        save: Whether better weights go into the home's enwalk.toml. The project then uses them at once.
        seed: The seed of the search. The comparisons after it use the seeds that follow.
        threads: The number of threads, by default one for each core.
        progress: A function that is called with each stage's name and size, and returns one that counts its steps.

    Returns:
        The weights before and after, and the AUPRC of every training.

    Example:
        >>> import enwalk
        >>> truth = enwalk.simulate("events.jsonl", accounts=1000, days=30)
        >>> with enwalk.Enwalk("enwalk-data") as project:
        ...     summary = project.ingest("events.jsonl")
        ...     result = enwalk.tune(project, budget=120, save=False)
        >>> result.before
        (1.0, 1.0, 1.0, 1.0)
    """
    start = time.monotonic()
    require(0 < budget < math.inf, "The budget", "a number of seconds above 0", budget)
    plan = WalkPlan(weights=project.settings.weights, seed=seed, threads=cpu_count() if threads is None else threads)
    if save and os.environ.get("ENWALK_WEIGHTS"):
        raise EnwalkError("ENWALK_WEIGHTS would outrank the weights that are saved: unset it, or use --dry-run.")
    published = None if split is None else read_split(Path(split))
    check_report_path(out, split)
    snapshot = project.snapshot()
    labels = snapshot.accounts.state["label"]
    if published is not None:
        labels = np.where(in_parts(snapshot.accounts.ids, published, "train", "validation"), labels, UNLABELLED)
    result = tune_weights(snapshot, labels, plan, max(0, budget - (time.monotonic() - start)), progress)
    if out:
        write_report(out, result)
    if save and result.weights != result.before:
        save_weights(project.settings.home / "enwalk.toml", result.weights)
        project.settings = project.settings.model_copy(update={"weights": result.weights})
    return result


def save_weights(path: Path, weights: DynamicsWeights) -> None:
    """Set `weights` in a TOML file. Every other byte stays, and so do the file's owner and permissions."""
    value = f"[{', '.join(f'{weight:g}' for weight in weights)}]"
    try:
        exists = path.exists()
        with path.open("r+b") if exists else BytesIO() as file:  # "r+" makes a read-only file fail here.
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
    """Return TOML text with `weights` set to `value`, or raise ValueError if another setting would change."""
    bom, body = text[: text.startswith("\ufeff")], text.removeprefix("\ufeff")
    edited, replaced = _WEIGHTS_SETTING.subn(rf"\g<1>{value}", body)
    if not replaced:  # The new line goes first, so that it belongs to no table.
        edited = f"weights = {value}" + ("\r\n" if "\r\n" in body else "\n") + body
    before, after = (
        {name.lower(): setting for name, setting in tomllib.loads(text).items()} for text in (body, edited)
    )
    if after != before | tomllib.loads(f"weights = {value}"):
        raise ValueError("the edit would touch another setting")
    return bom + edited
