"""Commands that measure detection."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from enwalk.cli.common import Home, Json, opened

evaluate = Typer(rich_markup_mode=None, no_args_is_help=True, help="Measure detection.")


@evaluate.command()
def replay(
    files: Annotated[list[Path], Argument(help="A stream with times and labels. It is held in memory.")],
    truth: Annotated[Path | None, Option(help="A table of account,label. [default: the stream's last labels]")] = None,
    step_hours: Annotated[float, Option(help="How much of the stream is stored and scored at a time.")] = 24,
    retrain_days: float = 14,
    label_delay_days: Annotated[float, Option(help="Make every label arrive this much later.")] = 0,
    warm_up_days: Annotated[float, Option(help="Store this much as history, before anything is judged.")] = 0,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Play a labelled stream in time order through the service, in a scratch store."""
    import msgspec

    with opened(home) as project:
        script = {"step_hours": step_hours, "retrain_days": retrain_days, "label_delay_days": label_delay_days}
        (found, _), target = (
            project.evaluate_replay(*files, truth=truth, warm_up_days=warm_up_days, **script),
            project.settings.target_precision,
        )
    if as_json:
        print(msgspec.json.encode(found).decode())
        return
    print(
        f"{found.accounts:,} accounts were judged, {found.spammers:,} of them spammers, over {found.trainings} trainings."
    )
    print(
        f"{found.alerts:,} alerts"
        + (f": precision {found.precision:.2f}, recall {found.recall:.2f}." if found.alerts else ".")
    )
    if found.tweets_after_alert is not None:
        print(f"Median time to the first alert: {found.median_days_to_alert:.1f} days.")
        print(f"{found.tweets_after_alert:.0%} of the alerted spammers' tweets came after it.")
    print(f"Recall at {target:.0%} precision, with the best threshold in hindsight:")
    for way, recall in found.recall_at_target.items():
        print(f"  {way:<16}{recall:.2f}")


COMMANDS = ()
GROUPS = {"evaluate": evaluate}
