"""Defines the commands that work on simulated networks."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import enwalk
from enwalk.cli.common import Seed, note, open_output, show_progress, stop_signal
from enwalk.cli.detection import describe, show_suspects
from graphstore.runtime.errors import UsageError

_SUSPECTS_SHOWN = 8
_UNLABELLED: dict[str, Any] = {
    "both": {},
    "spammers": {"labelled_genuine": 0},
    "none": {"labelled_genuine": 0, "labelled_spammers": 0},
}
_NEXT = """What to try next
  enwalk demo --serve                  the same, in the review console
  enwalk simulate --out events.jsonl   a stream like this one, to see the format
  enwalk ingest events.jsonl           or your own tweets, follows and labels
  enwalk train
  enwalk score --out scores.csv"""


def demo(
    serve: Annotated[bool, Option("--serve", help="Then run the service and its console on it, until Ctrl-C.")] = False,
) -> None:
    """Find the spammers in a simulated network, in a scratch folder."""
    from enwalk.studies import simulation

    with ExitStack() as scratch:
        with show_progress() as progress:
            store, settings, result = scratch.enter_context(simulation.demo_home(progress))
        _show(result)
        if serve:
            note("\nFilling the review queue…")
            stop = stop_signal()
            simulation.fill_console(store, settings)
            enwalk.Enwalk(settings).run(stop=stop)


def _show(result: "enwalk.DemoResult") -> None:
    print("Simulated {accounts:,} accounts with {tweets:,} tweets and {follows:,} follows.".format(**result.status))
    print(describe(result.report))
    print("\nAlerts\nThe most suspicious accounts that nobody has labelled yet:\n")
    show_suspects(result.suspects.head(_SUSPECTS_SHOWN))
    hidden = int(result.suspects["is_spammer"].sum())
    found = int(result.suspects.head(hidden)["is_spammer"].sum())
    print(f"\nThe simulation hides {hidden} unlabelled spammers, and {found} of them are among the top {hidden}.")
    print(f"\n{_NEXT}")


def simulate(
    out: Annotated[Path, Option(help="The JSON lines file to write.")],
    accounts: int = 5_000,
    days: int = 180,
    seed: Seed = 0,
    spammer_share: Annotated[float, Option(help="Of the accounts.")] = 0.05,
    labels: Annotated[Literal["both", "spammers", "none"], Option(help="The classes that the stream labels.")] = "both",
    truth: Annotated[
        Path | None, Option(help="Also write every account's true label and role to this CSV file.")
    ] = None,
    evade: Annotated[
        list[str] | None,
        Option(help="What spammers do to hide: buy-followers, drop-words or keep-apart. May be repeated."),
    ] = None,
) -> None:
    """Write a labelled stream of simulated events."""
    from enwalk.output import protected
    from enwalk.output.files import write_csv

    if truth:
        if truth.resolve() == out.resolve() and not out.is_char_device():
            raise UsageError(f"--out and --truth both name {out}: give each a file of its own.")
        protected.check(truth)
    with show_progress() as progress:
        scenario: dict[str, Any] = {"accounts": accounts, "days": days, "seed": seed, "spammer_share": spammer_share}
        roles = enwalk.simulate(out, evasions=evade or (), progress=progress, **scenario, **_UNLABELLED[labels])
    if truth:
        with open_output(truth) as file:
            write_csv(file, [roles])
    note(f"Wrote {days:,} simulated days of {accounts:,} accounts to {out}.")


COMMANDS = (demo, simulate)
