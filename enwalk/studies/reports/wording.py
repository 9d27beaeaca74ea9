"""Puts a study's figures into the words that its page and the terminal share."""

from statistics import fmean

from detector.evaluation.protocols import Spread
from detector.evaluation.spam import SpamStudy
from detector.evaluation.spam_models import RATIO, SILENCE
from detector.evaluation.tuning import TuningResult
from walker.graph import DynamicsWeights

DYNAMICS = {"ct": "common days", "sr": "success rate", "fr": "fraudulence", "me": "common mentions"}
FEATURE_GROUPS = {"behaviour": "own behaviour", "neighbours": "neighbours' behaviour", "labels": "neighbours' labels"}
"""Describes the feature groups whose names do not explain themselves."""

_SILENCE_WARNING_AUC = 0.6
_RATIO_WARNING_AUC = 0.95


def format_spread(spread: Spread | None, signed: bool = False) -> str:
    """Return a figure as "mean ± deviation", or a dash for None. With `signed`, a positive mean has a plus."""
    if spread is None:
        return "–"
    mean = f"{round(spread.mean, 3) + 0.0:{'+' if signed else ''}.3f}"  # Adding 0.0 turns -0.0 into 0.0.
    return mean if spread.deviation is None else f"{mean} ± {spread.deviation:.3f}"


def format_weights(weights: DynamicsWeights) -> str:
    """Return walk weights as the option --weights takes them."""
    return ",".join(f"{weight:g}" for weight in weights)


def cautions(study: SpamStudy) -> list[str]:
    """Return the warnings that a reader needs before trusting the study's figures."""
    warnings = []
    if study.simulated:
        warnings.append(
            "These results are simulated. They show how the models work, and say little about a real platform."
        )
    if study.presumed_genuine:
        warnings.append(
            f"Genuine labels are few, so {study.presumed_genuine:,} unlabelled accounts count as genuine, as in the "
            "paper. Spammers among them make every precision a lower bound."
        )
    if SILENCE in study.models:
        warnings += _silence_cautions(study.models[SILENCE].ranking)
    if not study.simulated and len(set(study.weights)) > 1:
        warnings.append(
            f"The walk weights are {format_weights(study.weights)}. If they were tuned on the test accounts' labels, "
            "that flatters ENWalk and the default detector a little: give enwalk tune and this study the same --split."
        )
    if (ratio := study.models[RATIO].ranking["roc_auc"].mean) > _RATIO_WARNING_AUC:
        warnings.append(
            f"The ratio of following to followers alone has a ROC-AUC of {ratio:.2f}, so a high figure here says little."
        )
    if study.constant_dynamics:
        named = ", ".join(f"{DYNAMICS[name]} ({name} = {value:g})" for name, value in study.constant_dynamics.items())
        warnings.append(f"These dynamics are constant on this data, so nothing here tests them: {named}.")
    if not study.tweets:
        warnings.append("With no tweets, every account is equally trusted, and PR-TITP is PR-T.")
    return warnings


def tuning_outcome(tuning: TuningResult) -> str:
    """Return two sentences that say what tuning tried and what came of it."""
    tried, before = f"Tried {len(tuning.search)} sets of weights.", format_weights(tuning.before)
    if not tuning.rematches:
        return f"{tried} None was shown to beat {before}, so those stay."
    old, new = (fmean(pair[side].auprc for pair in tuning.rematches) for side in (0, 1))
    best = format_weights(tuning.rematches[0][1].weights)
    if tuning.weights == tuning.before:
        return f"{tried} The best, {best}, did not beat {before} on every fresh seed, so those stay."
    return f"{tried} On fresh seeds, {best} has a held-out AUPRC of {new:.4f}, against {old:.4f} for {before}."


def _silence_cautions(ranking: dict[str, Spread]) -> list[str]:
    """Return a warning if silence alone tells the classes apart, given the ranking figures of that baseline."""
    area = ranking["roc_auc"].mean
    if max(area, 1 - area) <= _SILENCE_WARNING_AUC:
        return []
    quieter = "spammers" if area > 0.5 else "genuine accounts"
    cause = "suspension silenced them" if area > 0.5 else "they were collected earlier"
    if "matched_auprc" in ranking:
        remedy = "Only the report's AUPRC at matching ages allows for it."
    else:
        remedy = "Too few accounts of the two classes are of matching age to allow for it."
    return [
        f"The {quieter} have been silent for longer than the others, and that alone tells the classes apart with a "
        f"ROC-AUC of {max(area, 1 - area):.2f}. If {cause}, it flatters every model that sees time or volume, and will "
        f"not help live. {remedy}"
    ]
