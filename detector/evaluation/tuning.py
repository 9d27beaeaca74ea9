"""Searches for the walk weights under which the default detector does best.

A *trial* trains the detector with one set of weights and one seed. The search tries many weights on the same seed. The
best of many trials is partly luck, so its weights are then compared with the present ones on fresh seeds. Each such
comparison is a *rematch*, and the new weights are accepted only if they win them all.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from time import monotonic

import msgspec
import numpy as np

from detector.evaluation.spam import constant_dynamics
from detector.training import pipeline
from detector.training.budget import Budget
from detector.training.resources import Resources
from graphstore import dynamics
from graphstore.columns import Array
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnStage
from graphstore.snapshot import Snapshot
from walker.graph import DynamicsWeights
from walker.plans import WalkPlan

_LEVELS = (0.0, 0.25, 1.0)
_MAX_REMATCHES = 3
_MIN_TRIALS = 4
_EMBEDDING_SHARE = 1 / 30
"""A trial's embedding may take this share of the budget. On a large graph that shortens the walks."""


class TuningTrial(msgspec.Struct, frozen=True):
    """This is one training of the default detector during tuning.

    Attributes:
        weights: The weights of ct, sr, fr and me in its walks.
        seed: Its seed.
        auprc: Its AUPRC on labels that it was not shown, as `enwalk train` reports it.
    """

    weights: DynamicsWeights
    seed: int
    auprc: float


class TuningResult(msgspec.Struct, frozen=True, tag_field="report", tag="tuning"):
    """This is what `enwalk.tune` returns, and what its JSON report holds.

    Attributes:
        before: The weights before tuning.
        weights: The best weights of the search if they won every rematch, and otherwise `before`.
        constant_dynamics: The dynamics that have one value on every follow, and that value.
        search: The trials of the search. The first has the weights `before`.
        rematches: Pairs of trials, with the weights `before` and with the best of the search, on seeds that took no
            part in the search.
    """

    before: DynamicsWeights
    weights: DynamicsWeights
    constant_dynamics: dict[str, float]
    search: list[TuningTrial]
    rematches: list[tuple[TuningTrial, TuningTrial]]


def tune_weights(snapshot: Snapshot, labels: Array, plan: WalkPlan, seconds: float, progress: OnStage) -> TuningResult:
    """Look for better weights than the plan's. No trial but the first starts unless it should end within `seconds`."""
    constant = constant_dynamics(snapshot) if len(snapshot.follower) else dict.fromkeys(dynamics.NAMES, 0.0)
    if len(constant) == len(dynamics.NAMES):
        raise EnwalkError("No dynamic varies over the store's follows, so the weights make no difference.")
    deadline, durations, advance = monotonic() + seconds, [], progress("Trying weights", round(seconds))

    def run_trial(weights: DynamicsWeights, seed: int) -> TuningTrial:
        start, resources = monotonic(), Resources(Budget(embedding_seconds=seconds * _EMBEDDING_SHARE))
        model, _ = pipeline.train(snapshot, labels, replace(plan, weights=weights, seed=seed), resources)
        if model.report.auprc is None:
            raise EnwalkError("The labels are too few to judge weights by: add more with enwalk label.")
        durations.append(monotonic() - start)
        advance(round(durations[-1]))
        return TuningTrial(weights, seed, model.report.auprc)

    def trials_left() -> float:
        """Return how many more trials fit in the budget, if each takes as long as the longest so far."""
        return (deadline - monotonic()) / max(durations)

    search = [run_trial(plan.weights, plan.seed)]
    if trials_left() < _MIN_TRIALS - 1:
        raise EnwalkError(
            f"One training took {durations[0]:.0f} s, and tuning takes at least {_MIN_TRIALS}: "
            f"give it a budget of {2 * _MIN_TRIALS * durations[0]:.0f} s or more."
        )
    reserved = 2 * int(np.clip(trials_left() // 6, 1, _MAX_REMATCHES))  # The rematches get about a third of the time.
    for weights in candidates(plan.weights, constant, plan.seed):
        if trials_left() < reserved + 1:
            break
        search.append(run_trial(weights, plan.seed))

    best, won, rematches = max(search, key=lambda trial: trial.auprc).weights, False, []
    for seed in range(plan.seed + 1, plan.seed + 1 + _MAX_REMATCHES):
        if best == plan.weights or trials_left() < 2:
            break
        old, new = run_trial(plan.weights, seed), run_trial(best, seed)
        rematches.append((old, new))
        if not (won := new.auprc > old.auprc):
            break
    return TuningResult(plan.weights, best if won else plan.weights, constant, search, rematches)


def candidates(current: DynamicsWeights, constant: Mapping[str, float], seed: int) -> Iterator[DynamicsWeights]:
    """Yield weights for each distinct walk except the current one, in a random order.

    Those that only switch dynamics on or off come first.
    """
    varies = np.array([name not in constant for name in dynamics.NAMES])
    constants = np.array([constant.get(name, 0.0) for name in dynamics.NAMES])

    def walk_key(weights: Array) -> tuple[float, ...]:
        """Return the same key for weights that give the same walk.

        The constant dynamics together add one number to every edge, and only ratios matter.
        """
        effective = np.append(weights[varies], weights @ constants)
        return tuple(effective / effective.max()) if weights[varies].any() else ()

    # The weight of a dynamic that is always 0 makes no difference, so it stays as it is.
    levels = (_LEVELS if used else [weight] for used, weight in zip(varies | (constants > 0), current, strict=True))
    shuffled = np.random.default_rng(seed).permutation(list(product(*levels)))
    seen = {walk_key(np.array(current))}
    for weights in sorted(shuffled, key=lambda weights: (weights == _LEVELS[1]).any()):
        if walk_key(weights) not in seen:
            seen.add(walk_key(weights))
            yield tuple(weights.tolist())
