"""Linear classifiers along a path of penalties, by Newton's method, each fit starting from the one before.

They minimise what scikit-learn's do, with C = 1 / penalty and a free intercept. A study needs thousands of fits with
few columns and weak penalties, on which its first-order solvers are slow. A path is an array of penalties by classes
by columns, and the last column of `x` is all ones.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel

TOLERANCE = 1e-3
"""A fit ends once a step lowers its objective by less than this share."""

_MOST_STEPS = 200
_FLAT = 1e-3
"""Rows with less than this share of the greatest curvature stay out of the Hessian. The gradient has them all."""


def ridge(x: Array, member: Array, penalties: Sequence[float]) -> Array:
    gram, moments = x.T @ x, x.T @ (2.0 * member - 1)
    return np.array([np.linalg.solve(gram + np.diag(each * _penalised(x)), moments).T for each in penalties])


def squared_hinge(x: Array, member: Array, penalties: Sequence[float]) -> Array:
    """One class against the rest, with an L2 penalty."""
    path = np.zeros((len(penalties), member.shape[1], x.shape[1]))
    for place, penalty in enumerate(penalties):
        path[place] = path[place - 1]
        for slopes, sign in zip(path[place], 2.0 * member.T - 1, strict=True):
            _fit_hinge(x, sign, slopes, penalty * _penalised(x) / 2 + 1e-9)
    return path


def l1_logistic(x: Array, member: Array, penalties: Sequence[float]) -> Array:
    """One class against the rest."""
    path, ones = np.zeros((len(penalties), member.shape[1], x.shape[1])), np.ones(len(x))
    for place, penalty in enumerate(penalties):
        path[place] = path[place - 1]
        for slopes, y in zip(path[place], 1.0 * member.T, strict=True):
            margin = x @ slopes
            for _ in range(_MOST_STEPS):
                gain, objective = _logistic_step(x, y, ones, margin, slopes, penalty)
                if gain < TOLERANCE * objective:
                    break
    return path


def l1_multinomial(x: Array, member: Array, penalties: Sequence[float]) -> Array:
    """A row counts once for each of its classes. With the other classes held still, each is a logistic regression."""
    path = np.zeros((len(penalties), member.shape[1], x.shape[1]))
    targets = np.ascontiguousarray(member.T, float)
    for place, penalty in enumerate(penalties):
        path[place] = path[place - 1]
        slopes, earlier, best, run = path[place], path[place].copy(), np.inf, 0
        for _ in range(_MOST_STEPS):
            # Classes that take turns creep along a valley, so each round starts further on, as in Nesterov's method.
            ahead = slopes + run / (run + 3) * (slopes - earlier)
            objective = _each_class_in_turn(x, targets, ahead, penalty)
            if objective < best:
                earlier[:], slopes[:] = slopes, ahead
            if best - objective < TOLERANCE * objective and (objective < best or not run):
                break
            best, run = min(best, objective), run + 1 if objective < best else 0
    return path


def _each_class_in_turn(x: Array, targets: Array, slopes: Array, penalty: float) -> float:
    """One step for each class, on `slopes` in place. Returns the new objective."""
    # Adding one vector to every class changes no prediction, and taking away the median leaves the least penalty.
    slopes -= np.median(slopes, axis=0)
    logits, counts = slopes @ x.T, targets.sum(axis=0)
    logits -= logits.max(axis=0)
    odds = np.exp(logits)
    for k, y in enumerate(targets):
        odds[k] = 0
        others = np.log(odds.sum(axis=0) + 1e-300)
        margin = logits[k] - others
        _logistic_step(x, y, counts, margin, slopes[k], penalty)
        logits[k] = margin + others
        odds[k] = np.exp(logits[k])
    return float(counts @ np.log(odds.sum(axis=0)) - (targets * logits).sum() + penalty * np.abs(slopes[:, :-1]).sum())


def _penalised(x: Array) -> Array:
    return np.append(np.ones(x.shape[1] - 1), 0)


def _fit_hinge(x: Array, sign: Array, slopes: Array, ridge: Array) -> None:
    """Each step is a ridge regression on the rows inside the margin."""

    def objective(slack: Array, slopes: Array) -> float:
        return float(slack.clip(0) @ slack + ridge @ slopes**2)

    slack = 1 - sign * (x @ slopes)
    for _ in range(_MOST_STEPS):
        inside, before = x[slack > 0], objective(slack, slopes)
        gram = inside.T @ inside + np.diag(ridge)
        step = solve(gram, sign[slack > 0] @ inside, assume_a="pos", check_finite=False) - slopes
        change, size = -sign * (x @ step), 1.0
        while (after := objective(slack + size * change, slopes + size * step)) > before and size > 1e-6:
            size /= 2
        slopes += size * step
        slack += size * change
        if (size == 1 and before - after < TOLERANCE * after) or size <= 1e-6:
            return


def _logistic_step(
    x: Array, y: Array, counts: Array, margin: Array, slopes: Array, penalty: float
) -> tuple[float, float]:
    """One proximal Newton step, on `slopes` and `margin` in place. Returns the gain and the new objective."""

    def objective(margin: Array, slopes: Array) -> float:
        softplus = np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))
        return float(counts @ softplus - y @ margin + penalty * np.abs(slopes[:-1]).sum())

    chance = expit(margin)
    curvature = counts * chance * (1 - chance)
    curved = np.flatnonzero(curvature > _FLAT * curvature.max())
    scaled = (x[curved] * np.sqrt(curvature[curved, None])).astype(np.float32)
    aim, gradient = slopes.astype(np.float32), ((counts * chance - y) @ x).astype(np.float32)
    _lasso(scaled.T @ scaled, gradient, aim, penalty)
    step = aim - slopes
    change, size, before = x @ step, 1.0, objective(margin, slopes)
    while not (after := objective(margin + size * change, slopes + size * step)) <= before:
        size /= 2
        if size < 1e-6:
            return 0.0, before
    slopes += size * step
    margin += size * change
    return before - after, after


@kernel
def _lasso(hessian: Array, gradient: Array, slopes: Array, penalty: float) -> None:
    """Coordinate descent on a quadratic with an L1 penalty, until a sweep adds little to what was gained."""
    total = 0.0
    for _ in range(500):
        gained = 0.0
        for j in range(len(slopes)):
            curvature = hessian[j, j] + 1e-6
            free = slopes[j] - gradient[j] / curvature
            shrink = penalty / curvature if j < len(slopes) - 1 else 0.0
            move = np.float32(max(0.0, free - shrink) + min(0.0, free + shrink) - slopes[j])
            if move != 0:
                slopes[j] += move
                gained += curvature * move * move
                for i in range(len(slopes)):
                    gradient[i] += move * hessian[j, i]
        total += gained
        if gained <= 1e-3 * total:
            return
