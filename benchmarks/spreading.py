"""What the two shortcuts cost in quality: embedding only what changed, and embedding in shards on Ray."""

import numpy as np
from sklearn.metrics import average_precision_score

import enwalk
from benchmarks import labelled_graphs
from benchmarks.harness import heading, row, timed
from benchmarks.newcomers import with_edges
from detector.evaluation.baselines.vectors import logistic_log_odds
from detector.evaluation.splits import stratified_sample
from detector.training import embedding, pipeline
from detector.training.resources import Resources
from graphstore.columns import positions
from graphstore.runtime.workers import open_workers
from tests.support.ray_cluster import local_cluster
from walker.plans import WalkPlan


def graphs(data, scratch, accounts=15_000):
    """Each one's name, snapshot and truth. No label is read from a snapshot."""
    for name in ("1ks-10kn", "twitter-sh"):
        yield name, *labelled_graphs.read(data / name)
    truth = enwalk.simulate(scratch / "events.jsonl", accounts=accounts, days=5, seed=7, spammer_share=0.1)
    with enwalk.Enwalk(scratch / "simulated") as project:
        project.ingest(scratch / "events.jsonl")
        snapshot = project.snapshot()
        spammer = (truth["label"] == "spammer").to_numpy()[positions(snapshot.accounts.ids, truth["account"])]
        yield f"simulated, {accounts:,} accounts", snapshot, spammer


def updated(snapshot, y, rounds):
    """A hundredth of the accounts join, another in each round, and the scores of all rounds are ranked together."""
    known = stratified_sample(y, 0.1, 0)
    order = np.random.default_rng(0).permutation(np.flatnonzero(~known & (snapshot.accounts.degree > 0)))
    joining, labels = np.split(order[: rounds * (len(y) // 100)], rounds), np.where(known, 1 + y, 0)
    took, _ = timed(embedding.embed, snapshot, WalkPlan(), Resources())
    whole, seconds, found = pipeline.train(snapshot, labels, WalkPlan())[0], [], []
    for new in joining:
        old = ~np.isin(np.arange(len(y)), new)
        before = (
            snapshot.subgraph(old)
            if snapshot.store
            else with_edges(snapshot, old[snapshot.follower] & old[snapshot.followed])
        )
        last = pipeline.train(before, labels[old] if snapshot.store else labels, WalkPlan())[0]
        seconds.append(timed(embedding.embed, snapshot, WalkPlan(), Resources(), last)[0])
        models = whole, pipeline.train(snapshot, labels, WalkPlan(), last=last)[0]
        found.append([each[new] for model in models for each in judged(model, snapshot, y, known)])
    auprc = [average_precision_score(y[np.concatenate(joining)], scores) for scores in np.hstack(found)]
    return took, np.median(seconds), auprc


def judged(model, snapshot, y, known):
    """Scores by the detector, and by logistic regression on each account's own vector."""
    vectors = model.learned.vectors[model.graph_rows(snapshot.accounts.ids)]
    return model.predict(model.graph_view(snapshot)).scores, logistic_log_odds(vectors, y, known)


def measure(data, scratch, rounds=3):
    on_ray = []
    heading("1% join", "whole, s", "update, s", "share", "AUPRC: whole", "updated", "own vectors: whole", "updated")
    for name, snapshot, y in graphs(data, scratch):
        whole, update, auprc = updated(snapshot, y, rounds)
        row(
            name, f"{whole:.2f}", f"{update:.2f}", f"{update / whole:.3f}", *(f"{auprc[at]:.3f}" for at in (0, 2, 1, 3))
        )
        known = stratified_sample(y, 0.1, 1)
        with local_cluster(2**30) as local, open_workers(local.address, 1) as workers:
            runs = [
                timed(pipeline.train, snapshot, np.where(known, 1 + y, 0), WalkPlan(), Resources(workers=each))
                for each in (None, workers)
            ]
        scores = [each for _, (model, _) in runs for each in judged(model, snapshot, y, known)]
        auprc = [average_precision_score(y[~known], scores[at][~known]) for at in (0, 2, 1, 3)]
        on_ray.append([name, *(f"{seconds:.0f}" for seconds, _ in runs), *(f"{each:.3f}" for each in auprc)])
    print()
    heading("training", "one machine, s", "Ray, s", "AUPRC: one machine", "Ray", "own vectors: one machine", "Ray")
    for cells in on_ray:
        row(*cells)
