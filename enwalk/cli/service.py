"""Defines the commands for the running service: the service itself, its alerts and its models."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from enwalk import Enwalk
from enwalk.cli.common import Home, Json, counted, note, open_home, open_output, print_json, stop_signal
from enwalk.cli.detection import show_suspects
from enwalk.output.terminal import log_as_json, printable

models = Typer(rich_markup_mode=None, help="List the models, or compare, promote or roll back.")


def run(
    only: Annotated[str, Option(help="The roles to run here, between commas.")] = "consumer,walker,detector,web",
    shadow: Annotated[bool, Option("--shadow", help="Send nothing outward; only fill the review queue.")] = False,
    home: Home = None,
) -> None:
    """Run the service: consume, score what moves, alert, retrain on a schedule, and serve the console."""
    log_as_json()
    with Enwalk(home, shadow=shadow or None) as project:
        project.run([role.strip().lower() for role in only.split(",")], stop_signal())


def alerts(
    reviewed: Annotated[bool, Option("--all", help="Also those that have been reviewed.")] = False,
    out: Annotated[Path | None, Option(help="Write them to this CSV file.")] = None,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Show the alerts and the review queue, most suspicious first."""
    from enwalk.output.files import write_csv

    with open_home(home) as project:
        found = project.alerts(reviewed=reviewed)
    if out:
        with open_output(out) as file:
            write_csv(file, [found])
    elif as_json:
        print(found.write_json())
    else:
        show_suspects(found)
        note("To review one, run: enwalk label ACCOUNT --as spammer|genuine" if len(found) else "There are no alerts.")


def resend(
    discard: Annotated[bool, Option("--discard", help="Give up on sending them. They stay in the console.")] = False,
    home: Home = None,
) -> None:
    """Send again the alerts that were set aside, because their sink would not take them."""
    with open_home(home) as project:
        number = counted(project.resend(discard=discard), "alert")
    print(f"Gave up on sending {number}." if discard else f"Put {number} back for the detector role to deliver.")


def explain(account: str, as_json: Json = False, home: Home = None) -> None:
    """Score one account now, and say why."""
    with open_home(home) as project:
        found = project.explain(account)
    if as_json:
        print_json(found)
        return
    for name, value in found.items():
        for number, line in enumerate(value if isinstance(value, list) else [value]):
            print(printable(f"{'' if number else name:<12}{'none' if line is None else line}"))


@models.callback(invoke_without_command=True)
def _list(context: Context, as_json: Json = False, home: Home = None) -> None:
    from msgspec.structs import asdict

    from detector.registry.catalog import CatalogReader

    context.obj = home
    if context.invoked_subcommand:
        return
    with open_home(home) as project:
        catalog = CatalogReader(project.store, project.settings.models_folder).catalog()
    if as_json:
        print_json([asdict(each) | {"current": each == catalog.current} for each in catalog.versions])
        return
    for each in catalog.versions:
        facts = ["ranks by behaviour" if each.auprc is None else f"AUPRC {each.auprc:.3f}"]
        facts += [] if each.verified else ["unverified"]
        if each == catalog.current:
            facts.append("in use")
        elif each.objection:
            facts.append(f"not promoted: {each.objection}")
        print(f"{each.name}  {datetime.fromtimestamp(each.time, UTC):%Y-%m-%d %H:%M} UTC  {', '.join(facts)}")
    if not catalog.versions:
        note("There is no model yet: run enwalk train.")


@models.command()
def compare(
    context: Context,
    first: str,
    second: Annotated[str | None, Argument(help="[default: the current one]")] = None,
    home: Home = None,
) -> None:
    """Measure two models on today's labels, scoring each account by a part of the model that never saw its label."""
    from detector.registry import retraining
    from enwalk.review.verdicts import suspects_judged

    with open_home(home or context.obj) as project:
        both = project.models.load(first), project.models.load(second)
        found = retraining.compare(*both, project.snapshot(), suspects_judged(project.store))
    lead = f"{found.low:+.3f} to {found.high:+.3f}"
    print(f"AUPRC {found.first:.3f} against {found.second:.3f}; the first leads by {lead} (95%).")


@models.command()
def promote(context: Context, name: str, home: Home = None) -> None:
    """Put a model in use."""
    with open_home(home or context.obj) as project:
        project.models.promote(name)
    print(f"Model {name} is in use.")


@models.command()
def rollback(context: Context, home: Home = None) -> None:
    """Go back to the model that was in use before."""
    with open_home(home or context.obj) as project:
        print(f"Model {project.models.roll_back()} is in use again.")


COMMANDS = (run, alerts, resend, explain)
GROUPS = {"models": models}
