"""Scores as users see them: most suspicious first, each with its kind, its evidence and its reasons."""

import numpy as np
import polars as pl

from detector.model import Model
from detector.subjects import Subjects
from detector.training import mean_degree
from graphstore.snapshot import Snapshot

EXPLAINED = 1_000
"""How many of the most suspicious get reasons."""


def subjects_of(model: Model, snapshot: Snapshot) -> tuple[Subjects, float]:
    """Every account as this model is to be asked about it, and the graph's mean degree."""
    return Subjects.of_snapshot(snapshot).renumbered(model.numbers(snapshot.accounts.ids)), mean_degree(snapshot)


def ranking(model: Model, subjects: Subjects, degree: float) -> pl.DataFrame:
    accounts = subjects.accounts
    table = pl.DataFrame(
        {
            "account": accounts.ids,
            "score": pl.Series(model.scores(subjects, degree)).round_sig_figs(6),
            "kind": pl.Series(["follow-flood", "vigilant"]).gather((accounts.success_rate >= 1).astype(np.uint8)),
            "label": accounts.labels,
            "handle": accounts.handles,
            "evidence": accounts.degree + accounts.state["tweets"],
        }
    )
    table = table.with_row_index("row").sort("score", "account", descending=[True, False])
    reasons = [
        "; ".join(found) or None for found in model.reasons(subjects.take(table["row"][:EXPLAINED].to_numpy()), degree)
    ]
    explained = pl.Series(reasons, dtype=pl.String).extend_constant(None, len(table) - len(reasons))
    return table.drop("row").with_columns(basis=pl.lit(model.report.basis), reasons=explained)
