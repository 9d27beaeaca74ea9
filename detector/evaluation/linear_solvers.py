"""Fits three linear classifiers by Newton's method, each from the coefficients of an earlier fit.

They minimise the same objectives as scikit-learn's, with C = 1 / penalty and an intercept that is not penalised. A
study needs thousands of fits with few columns and weak penalties, on which scikit-learn's solvers are slow. Over the
study's six penalties on the vectors of Cora and Wiki, these took so many times the CPU time of the code here:

- `LinearSVC`: 17 to 21, or 6 at a tolerance so loose that it changes 5% of the predictions at the weakest penalty.
- `LogisticRegression` with liblinear, one class against the rest: 15 to 23, or 6 to 8 at such a tolerance.
- Multinomial `LogisticRegression` with SAGA and warm starts: 13, in 100 passes that were too few to converge.

In every function, `x` has a row for each sample and ones in its last column, `targets` has a row of zeros and ones for
each class, and `coefficients` has a row for each class and is updated in place. A *margin* is `x @ coefficients`.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from graphstore.columns import Array
from graphstore.runtime.kernels import kernel

_TOLERANCE = 1e-3
"""A fit has converged once a step lowers its objective by less than this share."""
_MAX_STEPS = 200
_STEP_SIZES = [0.5**halvings for halvings in range(20)]
_MIN_CURVATURE = 1e-3
"""Rows with less than this share of the greatest curvature stay out of the Hessian. The gradient has them all."""


def fit_squared_hinge(x: Array, targets: Array, coefficients: Array, penalty: float) -> None:
    """Fit a linear SVC with an L2 penalty, for each class against the rest."""
    l2 = np.append(np.full(x.shape[1] - 1, penalty / 2), 0) + 1e-9
    for sign, row in zip(2 * targets - 1, coefficients, strict=True):
        _fit_binary_hinge(x, sign, row, l2)


def fit_l1_logistic(x: Array, targets: Array, coefficients: Array, penalty: float) -> None:
    """Fit a logistic regression with an L1 penalty, for each class against the rest."""
    for y, row in zip(targets, coefficients, strict=True):
        margin = x @ row
        for _ in range(_MAX_STEPS):
            if _logistic_step(x, y, np.ones(len(x)), margin, row, penalty):
                break


def fit_l1_multinomial(x: Array, targets: Array, coefficients: Array, penalty: float) -> None:
    """Fit a multinomial logistic regression with an L1 penalty. A sample counts once for each of its classes."""
    previous, best, streak = coefficients.copy(), np.inf, 0
    for _ in range(_MAX_STEPS):
        # Updating one class at a time converges slowly, so each sweep has momentum, as in Nesterov's method.
        candidate = coefficients + streak / (streak + 3) * (coefficients - previous)
        objective = _sweep_classes(x, targets, candidate, penalty)
        improved = objective < best
        if improved:
            previous[:], coefficients[:] = coefficients, candidate
        # A sweep that overshot with momentum is tried again without it.
        if best - objective < _TOLERANCE * objective and (improved or not streak):
            break
        best, streak = (objective, streak + 1) if improved else (best, 0)


def _sweep_classes(x: Array, targets: Array, coefficients: Array, penalty: float) -> float:
    """Take one step for each class in turn, and return the new multinomial objective.

    While the other classes are held fixed, fitting one class is a binary logistic regression.
    """
    # Adding one vector to every class changes no prediction, and taking away the median leaves the least penalty.
    coefficients -= np.median(coefficients, axis=0)
    logits, counts = coefficients @ x.T, targets.sum(axis=0)
    logits -= logits.max(axis=0)
    odds = np.exp(logits)
    for k, y in enumerate(targets):
        odds[k] = 0
        others = np.log(odds.sum(axis=0) + 1e-300)
        margin = logits[k] - others
        _logistic_step(x, y, counts, margin, coefficients[k], penalty)
        logits[k] = margin + others
        odds[k] = np.exp(logits[k])
    loss = counts @ np.log(odds.sum(axis=0)) - (targets * logits).sum()
    return float(loss + penalty * np.abs(coefficients[:, :-1]).sum())


def _fit_binary_hinge(x: Array, sign: Array, row: Array, l2: Array) -> None:
    """Fit one class's `row` of coefficients. Each step is a ridge regression on the samples inside the margin."""

    def objective(margin: Array, row: Array) -> float:
        slack = (1 - sign * margin).clip(0)
        return float(slack @ slack + l2 @ row**2)

    margin = x @ row
    for _ in range(_MAX_STEPS):
        inside = sign * margin < 1
        support = x[inside]
        proposal = solve(support.T @ support + np.diag(l2), sign[inside] @ support, assume_a="pos", check_finite=False)
        size, converged = _line_search(objective, x, margin, row, proposal - row)
        if converged and size in (0, 1):  # A shortened step may gain little while still far from the optimum.
            return


def _logistic_step(x: Array, y: Array, counts: Array, margin: Array, row: Array, penalty: float) -> bool:
    """Take one proximal Newton step on one class's `row` and `margin`, and return whether the fit has converged."""

    def objective(margin: Array, row: Array) -> float:
        softplus = np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))
        return float(counts @ softplus - y @ margin + penalty * np.abs(row[:-1]).sum())

    probability = expit(margin)
    curvature = counts * probability * (1 - probability)
    curved = np.flatnonzero(curvature > _MIN_CURVATURE * curvature.max())
    scaled = (x[curved] * np.sqrt(curvature[curved, None])).astype(np.float32)
    proposal, gradient = row.astype(np.float32), ((counts * probability - y) @ x).astype(np.float32)
    _lasso(scaled.T @ scaled, gradient, proposal, penalty)
    return _line_search(objective, x, margin, row, proposal - row)[1]


def _line_search(
    objective: Callable[[Array, Array], float], x: Array, margin: Array, row: Array, step: Array
) -> tuple[float, bool]:
    """Halve `step` until it does not raise the objective, and apply it to `row` and `margin` in place.

    Return the share of the step that was taken, which is 0 if none would do, and whether the fit has converged.
    """
    change, before = x @ step, objective(margin, row)
    for size in _STEP_SIZES:
        after = objective(margin + size * change, row + size * step)
        if after <= before:
            row += size * step
            margin += size * change
            return size, before - after < _TOLERANCE * after
    return 0, True


@kernel
def _lasso(hessian: Array, gradient: Array, row: Array, penalty: float) -> None:
    """Minimise a quadratic with an L1 penalty by coordinate descent on `row`, until a sweep adds little to the gain."""
    total_gain = 0.0
    for _ in range(500):
        gain = 0.0
        for j in range(len(row)):
            curvature = hessian[j, j] + 1e-6
            unpenalised = row[j] - gradient[j] / curvature
            shrink = penalty / curvature if j < len(row) - 1 else 0.0
            move = np.float32(max(0.0, unpenalised - shrink) + min(0.0, unpenalised + shrink) - row[j])
            if move != 0:
                row[j] += move
                gain += curvature * move * move
                for i in range(len(row)):
                    gradient[i] += move * hessian[j, i]
        total_gain += gain
        if gain <= 1e-3 * total_gain:
            return
