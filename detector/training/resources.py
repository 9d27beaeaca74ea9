"""What a training may use."""

from dataclasses import dataclass, field

from detector.training.budget import Budget
from detector.training.checkpoints import Checkpoints
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.workers import Workers


@dataclass(frozen=True)
class Resources:
    budget: Budget = field(default_factory=Budget)
    workers: Workers | None = None
    """By default, the threads of the walks' plan."""
    checkpoints: Checkpoints | None = None
    stage: OnStage = ignore_stage
