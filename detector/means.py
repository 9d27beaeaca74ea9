"""What a training may use."""

from dataclasses import dataclass, field

from detector.budget import Budget
from detector.checkpoints import Checkpoints
from graphstore.progress import Stage, silent
from graphstore.workers import Workers


@dataclass(frozen=True)
class Means:
    budget: Budget = field(default_factory=Budget)
    workers: Workers | None = None
    """By default, the threads of the walks' plan."""
    checkpoints: Checkpoints | None = None
    stage: Stage = silent
