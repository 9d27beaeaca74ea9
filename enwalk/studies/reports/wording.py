"""What a study's figures come to, in the words that its page and the terminal share."""

from detector.evaluation.contest import RATIO, SILENCE
from detector.evaluation.spam import SpamStudy
from detector.evaluation.spread import Spread
from detector.evaluation.tuning import TuningResult
from walker.graph import Weights

DYNAMICS = {"ct": "common days", "sr": "success rate", "fr": "fraudulence", "me": "common mentions"}
PARTS = {"behaviour": "own behaviour", "neighbours": "neighbours' behaviour", "labels": "neighbours' labels"}
"""Those of the stack whose names do not speak for themselves."""

_TELLING = 0.6
_TOO_EASY = 0.95
"""Both are ROC-AUCs."""


def figure(spread: Spread | None, signed: bool = False) -> str:
    if spread is None:
        return "–"
    mean = f"{round(spread.mean, 3) + 0.0:{'+' if signed else ''}.3f}"
    return mean if spread.deviation is None else f"{mean} ± {spread.deviation:.3f}"


def listed(weights: Weights) -> str:
    return ",".join(f"{weight:g}" for weight in weights)


def cautions(study: SpamStudy) -> list[str]:
    """What a reader must know before believing a figure."""
    said = []
    if study.simulated:
        said.append("These results are simulated. They show how the models work, and say little about a real platform.")
    if study.presumed_genuine:
        said.append(
            f"Genuine labels are few, so {study.presumed_genuine:,} unlabelled accounts count as genuine, as in the "
            "paper. Spammers among them make every precision a lower bound."
        )
    if SILENCE in study.models:
        said += _of_silence(study.models[SILENCE].ranking)
    if not study.simulated and len(set(study.weights)) > 1:
        said.append(
            f"The walk weights are {listed(study.weights)}. If they were tuned on the test accounts' labels, that "
            "flatters ENWalk and the default detector a little: give enwalk tune and this study the same --split."
        )
    if (ratio := study.models[RATIO].ranking["roc_auc"].mean) > _TOO_EASY:
        said.append(
            f"The ratio of following to followers alone has a ROC-AUC of {ratio:.2f}, so a high figure here says little."
        )
    if study.constant_dynamics:
        named = ", ".join(f"{DYNAMICS[name]} ({name} = {value:g})" for name, value in study.constant_dynamics.items())
        said.append(f"These dynamics are constant on this data, so nothing here tests them: {named}.")
    if not study.tweets:
        said.append("With no tweets, every account is equally trusted, and PR-TITP is PR-T.")
    return said


def outcome(tuning: TuningResult) -> str:
    tried, before = f"Tried {len(tuning.search)} sets of weights.", listed(tuning.before)
    if not tuning.rematches:
        return f"{tried} None was shown to beat {before}, so those stay."
    old, new = (Spread.of(pair[side].auprc for pair in tuning.rematches).mean for side in (0, 1))
    best = listed(tuning.rematches[0][1].weights)
    if tuning.weights == tuning.before:
        return f"{tried} The best, {best}, did not beat {before} on every fresh seed, so those stay."
    return f"{tried} On fresh seeds, {best} has a held-out AUPRC of {new:.4f}, against {old:.4f} for {before}."


def _of_silence(ranking: dict[str, Spread]) -> list[str]:
    area = ranking["roc_auc"].mean
    if max(area, 1 - area) <= _TELLING:
        return []
    quieter, cause = (
        ("spammers", "suspension silenced them") if area > 0.5 else ("genuine accounts", "they were collected earlier")
    )
    remedy = (
        "Only the report's AUPRC at matching ages allows for it."
        if "matched_auprc" in ranking
        else "Too few accounts of the two classes are of matching age to allow for it."
    )
    return [
        f"The {quieter} have been silent for longer than the others, and that alone tells the classes apart with a "
        f"ROC-AUC of {max(area, 1 - area):.2f}. If {cause}, it flatters every model that sees time or volume, and will "
        f"not help live. {remedy}"
    ]
