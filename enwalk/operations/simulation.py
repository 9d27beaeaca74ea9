"""Writes a simulated network's events to a file."""

from collections.abc import Collection

import polars as pl

from enwalk.output.files import FilePath, create_output
from graphstore.runtime.keywords import checked_keywords
from graphstore.runtime.progress import OnStage, ignore_stage
from ingest.simulator import Scenario, Simulation


@checked_keywords
def simulate(
    out: FilePath,
    *,
    accounts: int = Scenario.accounts,
    days: int = Scenario.days,
    seed: int = Scenario.seed,
    spammer_share: float = Scenario.spammer_share,
    labelled_spammers: float = Scenario.labelled_spammers,
    labelled_genuine: float = Scenario.labelled_genuine,
    evasions: Collection[str] = Scenario.evasions,
    follow_rate: float = Scenario.follow_rate,
    progress: OnStage = ignore_stage,
) -> pl.DataFrame:
    """Write a labelled stream of simulated events, as JSON lines.

    Args:
        out: The file to write.
        accounts: The number of accounts.
        days: How long the stream lasts.
        seed: Fixes what is drawn at random.
        spammer_share: The share of the accounts that are spammers.
        labelled_spammers: The share of the spammers that ever get a label, perhaps after the last day.
        labelled_genuine: The share of the genuine accounts that ever get a label.
        evasions: What spammers do to hide: any of "buy-followers", "drop-words" and "keep-apart".
        follow_rate: A factor on the number of follows.
        progress: Is told of each stage of the work.

    Returns:
        The truth about every account: its label, its role and its campaign.

    Example:
        >>> truth = enwalk.simulate("events.jsonl", accounts=500, days=60)
    """
    scenario = Scenario(accounts, days, seed, spammer_share, labelled_spammers, labelled_genuine, evasions, follow_rate)
    simulation = Simulation(scenario)
    with create_output(out) as file:
        progress("Simulating", 0)
        file.writelines(simulation.lines())
    return simulation.truth
