"""The ENWalk paper's study, with today's detectors beside its six models."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from detector.ensemble import metrics, stack
from detector.evaluation import protocols
from detector.evaluation.contest import DEFAULT, ENWALK, SILENCE, Contest, Scores
from detector.evaluation.kinds import Kind, kinds
from detector.evaluation.protocols import Figures
from detector.evaluation.splits import Split, lacks_genuine
from detector.evaluation.spread import Spread
from graphstore import dynamics
from graphstore.accounts.state import SPAMMER, UNLABELLED
from graphstore.columns import Array, positions
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.snapshot import Snapshot
from walker.plans import WalkPlan

PERCENTILES = np.linspace(0, 1, 201)

Models = Mapping[str, Callable[[], Scores]]
Evasion = Callable[[pl.Series | None], AbstractContextManager[Snapshot]]
"""The same accounts in a world where these spammers evade, or all of them."""


@dataclass(frozen=True)
class Design:
    walks: WalkPlan
    """With ENWalk's weights, node2vec's p and q, and the first seed."""
    seeds: int = 5
    train_share: float = 0.5
    published: pl.DataFrame | None = None
    """A split to use in place of random ones."""
    ablation: bool = True

    def __post_init__(self) -> None:
        require(isinstance(self.seeds, int) and 1 <= self.seeds <= 100, "seeds", "from 1 to 100", self.seeds)
        require(0 < self.train_share < 1, "The training share", "above 0 and below 1", self.train_share)


class Result(msgspec.Struct, frozen=True):
    ranking: dict[str, Spread]
    classification: dict[str, Spread]
    cdf: list[float]
    """The mean share of the spammers that is found at each of PERCENTILES."""
    reliability: list[list[float]]
    """Over all seeds, for each tenth of probability: the accounts, the spammers expected, and those found."""


class Loss(msgspec.Struct, frozen=True):
    """A model's AUPRC with something taken from it."""

    auprc: Spread
    change: Spread


class Evaded(msgspec.Struct, frozen=True):
    unseen: dict[str, Loss]
    """By model, where only the test spammers evade."""
    learned: dict[str, Loss]
    """Where those that it learns from do too."""


class SpamStudy(msgspec.Struct, frozen=True, tag_field="report", tag="spam"):
    name: str
    simulated: bool
    accounts: int
    follows: int
    tweets: int
    spammers: int
    genuine: int
    presumed_genuine: int
    """Of the genuine, those that are only unlabelled."""
    left_out: int
    """Labelled accounts of which nothing else is known."""
    published_split: bool
    training_accounts: int
    test_accounts: int
    test_spammers: int
    seeds: list[int]
    weights: tuple[float, float, float, float]
    p: float
    q: float
    constant_dynamics: dict[str, float]
    kinds: list[Kind]
    models: dict[str, Result]
    without_dynamic: dict[str, Loss]
    """Of ENWalk."""
    without_part: dict[str, Loss]
    """Of the default detector."""
    evasions: dict[str, Evaded]


def study(
    name: str,
    snapshot: Snapshot,
    labels: Array,
    design: Design,
    evasions: Mapping[str, Evasion] | None = None,
    stage: OnStage = ignore_stage,
) -> SpamStudy:
    """`evasions` come with a simulated network."""
    if not len(snapshot.follower):
        raise EnwalkError("The store has no follows, and the study's models need them.")
    observed = snapshot.accounts.observed
    left_out = int((labels[~observed] != UNLABELLED).sum())
    snapshot, labels = snapshot.among(observed), labels[observed]
    spammer, judged = labels == SPAMMER, (labels != UNLABELLED) | lacks_genuine(labels)
    plans = [replace(design.walks, seed=design.walks.seed + step) for step in range(design.seeds)]
    splits = [
        Split.at_random(spammer, judged, design.train_share, plan.seed)
        if design.published is None
        else Split.published(spammer, judged, snapshot.accounts.ids, design.published)
        for plan in plans
    ]
    draws, constant = list(zip(splits, plans, strict=True)), constant_dynamics(snapshot)
    with threadpool_limits(1, "blas"):  # its idle threads spin, and would slow the walks and the trees
        runs = [_run(snapshot, split, plan, design, constant, stage) for split, plan in draws]
        models = {model: _result([run.models[model] for run in runs]) for model in runs[0].models}
        plain = {model: result.ranking["auprc"] for model, result in models.items()}
        evaded = {
            evasion: _evaded(evasion, world, snapshot.accounts.ids, draws, plain, stage)
            for evasion, world in (evasions or {}).items()
        }
    return SpamStudy(
        name=name,
        simulated=evasions is not None,
        accounts=len(labels),
        follows=len(snapshot.follower),
        tweets=int(snapshot.accounts.state["tweets"].sum()),
        spammers=int(spammer.sum()),
        genuine=int((judged & ~spammer).sum()),
        presumed_genuine=int((judged & (labels == UNLABELLED)).sum()),
        left_out=left_out,
        published_split=design.published is not None,
        training_accounts=int(splits[0].train.sum()),
        test_accounts=int(splits[0].test.sum()),
        test_spammers=int((splits[0].test & spammer).sum()),
        seeds=[plan.seed for plan in plans],
        weights=design.walks.weights,
        p=design.walks.p,
        q=design.walks.q,
        constant_dynamics=constant,
        kinds=kinds(snapshot, spammer, judged & ~spammer),
        models=models,
        without_dynamic=_losses([run.without_dynamic for run in runs], lambda _: plain[ENWALK]),
        without_part=_losses([run.without_part for run in runs], lambda _: plain[DEFAULT]),
        evasions=evaded,
    )


def constant_dynamics(snapshot: Snapshot) -> dict[str, float]:
    """Those that have one value on every follow, and that value."""
    columns = zip(dynamics.NAMES, snapshot.dynamics().T, strict=True)
    return {name: float(column[0]) for name, column in columns if column.min() == column.max()}


class _Judged(NamedTuple):
    ranking: Figures
    classification: Figures
    cdf: Array
    reliability: Array | None


class _Run(NamedTuple):
    models: dict[str, _Judged]
    without_dynamic: Figures
    without_part: Figures


def _run(
    snapshot: Snapshot, split: Split, plan: WalkPlan, design: Design, constant: Collection[str], stage: OnStage
) -> _Run:
    contest, y = Contest(snapshot, split.labels, plan), split.spammer[split.test]
    matching, judged = contest.careers.matching_weights(split.spammer, split.test), {}
    for name, scores in _each(contest.models(), stage, f"Seed {plan.seed}: the models"):
        probability, classification, reliability = scores.probability, {}, None
        if probability is not None:
            reliability = metrics.reliability(y, probability[split.test])
            classification = (
                protocols.classification(split, contest.vectors[name], design.published is not None, plan.seed)
                if name in contest.vectors
                else protocols.accusations(split, probability)
            )
        cdf = metrics.cdf(y, scores.suspicion[split.test], PERCENTILES)
        judged[name] = _Judged(protocols.ranking(split, scores, matching), classification, cdf, reliability)
    if not design.ablation:
        return _Run(judged, {}, {})
    dropped = {
        name: partial(contest.enwalk, (*plan.weights[:place], 0.0, *plan.weights[place + 1 :]))  # type: ignore[arg-type]
        for place, name in enumerate(dynamics.NAMES)
        if name not in constant and plan.weights[place]
    }
    parts = {part: partial(contest.detector, [part]) for part in stack.FEATURE_GROUPS}
    return _Run(
        judged,
        _auprcs(split, dropped, stage, f"Seed {plan.seed}: without each dynamic"),
        _auprcs(split, parts, stage, f"Seed {plan.seed}: without each part of the detector"),
    )


def _evaded(
    name: str,
    world: Evasion,
    ids: pl.Series,
    draws: Sequence[tuple[Split, WalkPlan]],
    plain: Mapping[str, Spread],
    stage: OnStage,
) -> Evaded:
    def auprcs(snapshot: Snapshot, split: Split, plan: WalkPlan, who: str) -> Figures:
        models = Contest(snapshot.among(positions(snapshot.accounts.ids, ids) >= 0), split.labels, plan).models()
        models.pop(SILENCE, None)
        return _auprcs(split, models, stage, f"Seed {plan.seed}: {name}, by {who} spammers")

    unseen = []
    for split, plan in draws:
        with world(ids.filter(split.test)) as snapshot:
            unseen.append(auprcs(snapshot, split, plan, "the test"))
    with world(None) as snapshot:
        learned = [auprcs(snapshot, split, plan, "all") for split, plan in draws]
    return Evaded(_losses(unseen, plain.__getitem__), _losses(learned, plain.__getitem__))


def _each(models: Models, stage: OnStage, title: str) -> Iterator[tuple[str, Scores]]:
    advance = (stage if models else ignore_stage)(title, len(models))
    for name, model in models.items():
        yield name, model()
        advance(1)


def _auprcs(split: Split, models: Models, stage: OnStage, title: str) -> Figures:
    return {name: protocols.ranking(split, scores, None)["auprc"] for name, scores in _each(models, stage, title)}


def _result(seeds: Sequence[_Judged]) -> Result:
    reliabilities = [seed.reliability for seed in seeds if seed.reliability is not None]
    return Result(
        _spreads([seed.ranking for seed in seeds]),
        _spreads([seed.classification for seed in seeds]),
        np.mean([seed.cdf for seed in seeds], axis=0).round(5).tolist(),
        np.sum(reliabilities, axis=0).tolist() if reliabilities else [],
    )


def _losses(seeds: Sequence[Figures], before: Callable[[str], Spread]) -> dict[str, Loss]:
    return {name: Loss(auprc, auprc - before(name)) for name, auprc in _spreads(seeds).items()}


def _spreads(seeds: Sequence[Figures]) -> dict[str, Spread]:
    """Of the figures that every seed has."""
    return {name: Spread.of(seed[name] for seed in seeds) for name in seeds[0] if all(name in seed for seed in seeds)}
