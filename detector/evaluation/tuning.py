"""The search for the walk weights under which the default detector does best."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import product

import msgspec
import numpy as np

from detector.evaluation.spam import constant_dynamics
from detector.training import pipeline
from detector.training.budget import Budget
from detector.training.resources import Resources
from graphstore import dynamics
from graphstore.columns import Array
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.snapshot import Snapshot
from walker.graph import Weights
from walker.plans import WalkPlan

LEVELS = (0.0, 0.25, 1.0)
REMATCHES = 3

_FEWEST_TRAININGS = 4
_EMBEDDING_SHARE = 1 / 30
"""Of the budget, at most, for each training. On a large graph that shortens the walks."""


class Attempt(msgspec.Struct, frozen=True):
    weights: Weights
    seed: int
    auprc: float


class TuningResult(msgspec.Struct, frozen=True, tag_field="report", tag="tuning"):
    before: Weights
    weights: Weights
    """The best of the search if it won every rematch, and else those from `before`."""
    constant_dynamics: dict[str, float]
    search: list[Attempt]
    """The first has the weights from before."""
    rematches: list[tuple[Attempt, Attempt]]
    """The weights from before and the best of the search, on seeds that took no part in the choice."""


def tune(
    snapshot: Snapshot,
    labels: Array,
    plan: WalkPlan,
    seconds: float,
    stage: OnStage = ignore_stage,
    clock: Callable[[], float] = time.monotonic,
) -> TuningResult:
    """Weights are judged as `train` judges a model: on labels that it was not shown.

    No training but the first starts unless it should end within `seconds`.
    """
    constant = constant_dynamics(snapshot) if len(snapshot.follower) else dict.fromkeys(dynamics.NAMES, 0.0)
    if len(constant) == len(dynamics.NAMES):
        raise EnwalkError("No dynamic varies over the store's follows, so the weights make no difference.")
    deadline, longest, advance = clock() + seconds, 0.0, stage("Trying weights", round(seconds))

    def attempt(weights: Weights, seed: int) -> Attempt:
        nonlocal longest
        began, own = clock(), replace(plan, weights=weights, seed=seed)
        report = pipeline.train(snapshot, labels, own, Resources(Budget(embedding=seconds * _EMBEDDING_SHARE)))[
            0
        ].report
        if report.auprc is None:
            raise EnwalkError("The labels are too few to judge weights by: add more with enwalk label.")
        longest = max(longest, took := clock() - began)
        advance(round(took))
        return Attempt(weights, seed, report.auprc)

    def room() -> float:
        """In trainings."""
        return (deadline - clock()) / longest

    search = [attempt(plan.weights, plan.seed)]
    if room() < _FEWEST_TRAININGS - 1:
        raise EnwalkError(
            f"One training took {longest:.0f} s, and tuning takes at least {_FEWEST_TRAININGS}: "
            f"give it a budget of {2 * _FEWEST_TRAININGS * longest:.0f} s or more."
        )
    reserved = 2 * int(np.clip(room() // 6, 1, REMATCHES))
    for weights in candidates(plan.weights, constant, plan.seed):
        if room() < reserved + 1:
            break
        search.append(attempt(weights, plan.seed))

    # The best of many tries is partly luck, which does not come again.
    best, won, rematches = max(search, key=lambda each: each.auprc).weights, False, []
    for seed in range(plan.seed + 1, plan.seed + 1 + REMATCHES):
        if best == plan.weights or room() < 2:
            break
        rematches.append((attempt(plan.weights, seed), attempt(best, seed)))
        if not (won := rematches[-1][1].auprc > rematches[-1][0].auprc):
            break
    return TuningResult(plan.weights, best if won else plan.weights, constant, search, rematches)


def candidates(current: Weights, constant: Mapping[str, float], seed: int) -> Iterator[Weights]:
    """Each distinct walk once, but for the current one: first those with dynamics only on or off, in a random order."""
    varies = np.array([name not in constant for name in dynamics.NAMES])
    floors = np.array([constant.get(name, 0.0) for name in dynamics.NAMES])

    def walk(weights: Array) -> tuple[float, ...]:
        """Constant dynamics only add a floor under the others, and only ratios matter."""
        telling = np.append(weights[varies], weights @ floors)
        return tuple(telling / telling.max()) if weights[varies].any() else ()

    levels = (LEVELS if each else [weight] for each, weight in zip(varies | (floors > 0), current, strict=True))
    shuffled = np.random.default_rng(seed).permutation(list(product(*levels)))
    seen = {walk(np.array(current))}
    for weights in sorted(shuffled, key=lambda weights: (weights == LEVELS[1]).any()):
        if walk(weights) not in seen:
            seen.add(walk(weights))
            yield tuple(weights.tolist())
