"""Bundles what a training may use."""

from dataclasses import dataclass, field

from detector.training.budget import Budget
from detector.training.checkpoints import Checkpoints
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.workers import Workers


@dataclass(frozen=True)
class Resources:
    """Resources are a training's limits, its workers, its checkpoints, and the callback for its progress."""

    budget: Budget = field(default_factory=Budget)
    workers: Workers | None = None
    """By default, the training runs on the threads of its walk plan."""
    checkpoints: Checkpoints | None = None
    progress: OnStage = ignore_stage
