"""Runs the ENWalk paper's study, with today's detectors beside the paper's six models.

For each seed it splits the labelled accounts, trains every model on one side and tests it on the other. An *ablation*
repeats that with one part of a model left out. An *evasion* repeats it on a simulated network whose spammers hide.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from detector.evaluation import protocols
from detector.evaluation.kinds import AccountKind, describe_kinds
from detector.evaluation.protocols import Figures, ModelResult, Spread
from detector.evaluation.silence import activity_spans, matching_weights
from detector.evaluation.spam_models import DEFAULT, ENWALK, SILENCE, Scorers, Scores, SpamModels
from detector.evaluation.splits import Split, in_parts, lacks_genuine, stratified_sample
from graphstore import dynamics
from graphstore.accounts.state import SPAMMER, UNLABELLED
from graphstore.columns import Array, positions
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan

Evasion = Callable[[list[str] | None], AbstractContextManager[Snapshot]]
"""An evasion opens a snapshot of the same accounts, in which the given spammers evade, or all of them for None."""


@dataclass(frozen=True)
class StudyPlan:
    """A study plan holds the checked options of a spam study."""

    walks: WalkPlan
    """This holds ENWalk's weights, node2vec's p and q, and the first seed."""
    seeds: int
    train_share: float
    published: pl.DataFrame | None
    """This is a table of `account` and `split` to use in place of random splits."""
    ablation: bool

    def __post_init__(self) -> None:
        require(isinstance(self.seeds, int) and 1 <= self.seeds <= 100, "seeds", "from 1 to 100", self.seeds)
        require(0 < self.train_share < 1, "The training share", "above 0 and below 1", self.train_share)

    def split(self, ids: pl.Series, spammer: Array, labelled: Array, seed: int) -> Split:
        """Divide the labelled accounts as the published split says, or else at random."""
        if self.published is not None:
            train, test = (labelled & in_parts(ids, self.published, part) for part in ("train", "test"))
            return Split(spammer, train, test, published=True)
        train = np.zeros(len(spammer), bool)
        train[labelled] = stratified_sample(spammer[labelled], self.train_share, seed)
        return Split(spammer, train, labelled & ~train)


class AuprcChange(msgspec.Struct, frozen=True):
    """This is a model's AUPRC under an ablation or an evasion.

    Attributes:
        auprc: The AUPRC under the ablation or evasion.
        change: That AUPRC less the model's usual one. It is taken seed by seed, so that a seed's own effect cancels.
    """

    auprc: Spread
    change: Spread


class EvasionResult(msgspec.Struct, frozen=True):
    """This says what one evasion costs each model.

    Attributes:
        unseen: The change by model, where only the test spammers evade.
        learned: The change by model, where the training spammers evade too.
    """

    unseen: dict[str, AuprcChange]
    learned: dict[str, AuprcChange]


class SpamStudy(msgspec.Struct, frozen=True, tag_field="report", tag="spam"):
    """This is what `enwalk.evaluate_spam` returns, and what its JSON report holds.

    Attributes:
        name: The name of the home's folder, or a description of the simulated network.
        simulated: Whether the network was simulated.
        accounts: The number of accounts that have an event.
        follows: The number of follows.
        tweets: The number of tweets.
        spammers: The number of accounts labelled spammer.
        genuine: The number of accounts that count as genuine.
        presumed_genuine: The number of those that are only unlabelled.
        left_out: The number of labelled accounts that have no event.
        published_split: Whether a published split was used in place of random ones.
        training_accounts: The number of accounts whose labels the models saw.
        test_accounts: The number of accounts that the models were tested on.
        test_spammers: The number of spammers among the test accounts.
        seeds: The seed of each repeat.
        weights: ENWalk's weights of ct, sr, fr and me.
        p: node2vec's return parameter.
        q: node2vec's in-out parameter.
        constant_dynamics: The dynamics that have one value on every follow, and that value.
        kinds: The statistics of follow-flood spammers, vigilant spammers and genuine accounts.
        models: The figures of each model, by its name, such as "ENWalk" or "default detector".
        without_dynamic: ENWalk's AUPRC without each dynamic. It is empty without the ablation.
        without_part: The default detector's AUPRC without each family of features. It is empty without the ablation.
        evasions: What each evasion costs. It is empty unless the network was simulated.
    """

    name: str
    simulated: bool
    accounts: int
    follows: int
    tweets: int
    spammers: int
    genuine: int
    presumed_genuine: int
    left_out: int
    published_split: bool
    training_accounts: int
    test_accounts: int
    test_spammers: int
    seeds: list[int]
    weights: tuple[float, float, float, float]
    p: float
    q: float
    constant_dynamics: dict[str, float]
    kinds: list[AccountKind]
    models: dict[str, ModelResult]
    without_dynamic: dict[str, AuprcChange]
    without_part: dict[str, AuprcChange]
    evasions: dict[str, EvasionResult]


def run_study(
    name: str, snapshot: Snapshot, labels: Array, plan: StudyPlan, evasions: Mapping[str, Evasion], progress: OnStage
) -> SpamStudy:
    """Compare every model on a snapshot with these labels. Only a simulated network has `evasions`."""
    if not len(snapshot.follower):
        raise EnwalkError("The store has no follows, and the study's models need them.")
    observed = snapshot.accounts.observed
    left_out = int((labels[~observed] != UNLABELLED).sum())
    snapshot, labels = snapshot.subgraph(observed), labels[observed]
    spammer, labelled = labels == SPAMMER, (labels != UNLABELLED) | lacks_genuine(labels)
    ids, seeds = snapshot.accounts.ids, range(plan.walks.seed, plan.walks.seed + plan.seeds)
    runs = [_Run(plan.split(ids, spammer, labelled, seed), replace(plan.walks, seed=seed), progress) for seed in seeds]
    constant = constant_dynamics(snapshot)
    measurements, without_dynamic, without_part = [], [], []
    with threadpool_limits(1, "blas"):  # Its idle threads spin, and would slow the walks and the trees.
        for run in runs:
            models = SpamModels(snapshot, run.split.labels, run.walks)
            measurements.append(run.measure(models, activity_spans(snapshot.accounts)))
            if plan.ablation:
                without_dynamic.append(run.auprcs(models.without_each_dynamic(constant), "without each dynamic"))
                without_part.append(run.auprcs(models.without_each_family(), "without each part of the detector"))
        results = {model: protocols.summarise([each[model] for each in measurements]) for model in measurements[0]}
        evaded = {evasion: _evaluate_evasion(evasion, evasions[evasion], ids, runs, results) for evasion in evasions}
    split = runs[0].split
    return SpamStudy(
        name=name,
        simulated=bool(evasions),
        accounts=len(labels),
        follows=len(snapshot.follower),
        tweets=int(snapshot.accounts.state["tweets"].sum()),
        spammers=int(spammer.sum()),
        genuine=int((labelled & ~spammer).sum()),
        presumed_genuine=int((labelled & (labels == UNLABELLED)).sum()),
        left_out=left_out,
        published_split=split.published,
        training_accounts=int(split.train.sum()),
        test_accounts=int(split.test.sum()),
        test_spammers=int((split.test & spammer).sum()),
        seeds=list(seeds),
        weights=plan.walks.weights,
        p=plan.walks.p,
        q=plan.walks.q,
        constant_dynamics=constant,
        kinds=describe_kinds(snapshot, spammer, labelled & ~spammer),
        models=results,
        without_dynamic=_changes(without_dynamic, lambda _: results[ENWALK]),
        without_part=_changes(without_part, lambda _: results[DEFAULT]),
        evasions=evaded,
    )


def constant_dynamics(snapshot: Snapshot) -> dict[str, float]:
    """Return the dynamics that have one value on every follow, each with that value."""
    values = dynamics.dynamics(snapshot.accounts, snapshot.follower, snapshot.followed)
    columns = zip(dynamics.NAMES, values.T, strict=True)
    return {name: float(column[0]) for name, column in columns if column.min() == column.max()}


class _Run(NamedTuple):
    """A run is one repeat of the study, with a split and walks of its own seed."""

    split: Split
    walks: WalkPlan
    progress: OnStage

    def measure(self, models: SpamModels, spans: Array) -> dict[str, protocols.Measurement]:
        """Train every model, and return all its figures. `spans` holds the accounts' age and silence."""
        matching = matching_weights(spans[:, self.split.test], self.split.spammer[self.split.test])
        scored = self._score(models.all(), "the models")
        return {name: protocols.measure(self.split, scores, matching, self.walks.seed) for name, scores in scored}

    def auprcs(self, models: Scorers, stage: str) -> Figures:
        """Train these models, and return only the AUPRC of each."""
        return {name: protocols.auprc(self.split, scores) for name, scores in self._score(models, stage)}

    def _score(self, models: Scorers, stage: str) -> Iterator[tuple[str, Scores]]:
        """Train one model at a time, as one stage of progress, and yield its name and its scores."""
        advance = (self.progress if models else ignore_stage)(f"Seed {self.walks.seed}: {stage}", len(models))
        for name, model in models.items():
            yield name, model()
            advance(1)


def _evaluate_evasion(
    name: str, evasion: Evasion, ids: pl.Series, runs: Sequence[_Run], results: Mapping[str, ModelResult]
) -> EvasionResult:
    """Train every model again under an evasion, first by the test spammers alone and then by all."""

    def auprcs(snapshot: Snapshot, run: _Run, evaders: str) -> Figures:
        same_accounts = snapshot.subgraph(positions(snapshot.accounts.ids, ids) >= 0)
        models = SpamModels(same_accounts, run.split.labels, run.walks).all()
        models.pop(SILENCE, None)
        return run.auprcs(models, f"{name}, by {evaders} spammers")

    unseen = []
    for run in runs:
        with evasion(ids.filter(run.split.test).to_list()) as snapshot:
            unseen.append(auprcs(snapshot, run, "the test"))
    with evasion(None) as snapshot:
        learned = [auprcs(snapshot, run, "all") for run in runs]
    return EvasionResult(_changes(unseen, results.__getitem__), _changes(learned, results.__getitem__))


def _changes(seeds: Sequence[Figures], baseline: Callable[[str], ModelResult]) -> dict[str, AuprcChange]:
    """Compare the AUPRCs of each seed, by name, with those of the result that `baseline` gives for that name."""
    return {
        name: AuprcChange(auprc, protocols.spread(np.subtract(auprc.seeds, baseline(name).ranking["auprc"].seeds)))
        for name, auprc in protocols.spreads(seeds).items()
    }
