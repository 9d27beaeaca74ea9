"""Defines the commands for moderators and for access to the console."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from enwalk.cli.common import Home, Json, Out, counted, note, open_home, open_output, print_json
from enwalk.output.terminal import printable

tokens = Typer(rich_markup_mode=None, help="List the tokens of the console and the API, or add or revoke one.")


def campaigns(
    out: Annotated[Path | None, Option(help="Write their members to this CSV file.")] = None,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Find the groups of suspects that work together, and say what ties each."""
    from enwalk.operations.scoring import search_campaigns
    from enwalk.output.files import write_csv
    from enwalk.review import campaigns
    from enwalk.web.formatting import defanged, name

    with open_home(home) as project:
        search_campaigns(project.store, project.settings, project.progress)
        found = project.store.read(lambda tx: campaigns.list_all(tx, with_texts=True))
    if out:
        with open_output(out) as file:
            write_csv(file, [campaigns.table(found)])
    elif as_json:
        print_json(found)
    else:
        for each in found:
            print(f"Campaign {each.id}: {counted(len(each.members), 'account')}, {each.unjudged:,} not yet judged")
            for tie in each.ties:
                print(printable(f"  {tie.sort:<9}{tie.accounts:>4}  {defanged(tie.value or '(its text is gone)')}"))
            names = [name(member.account, member.handle) for member in each.members]
            print(f"  {'members':<15}{' '.join(names[:6])}{' …' * (len(names) > 6)}")
        note("For all their members, add: --out campaigns.csv" if found else "There are no campaigns.")


def spammers(out: Out = None, home: Home = None) -> None:
    """Write the spammers that a moderator has confirmed, as CSV."""
    from enwalk.output.files import write_csv
    from enwalk.review import verdicts

    with open_output(out) as file, open_home(home) as project:
        write_csv(file, verdicts.confirmed_spammers(project.store))


def erase(accounts: Annotated[list[str], Argument(help="Their ids.")], home: Home = None) -> None:
    """Remove accounts for good: from the store, the rejects, the alerts, the audit trail and every kept model."""
    with open_home(home) as project:
        done = project.erase(accounts)
    print(f"Erased {counted(done.erased, 'account')}, of which the graph held {done.matched:,}.")


@tokens.callback(invoke_without_command=True)
def _list(context: Context, as_json: Json = False, home: Home = None) -> None:
    from enwalk.web import access

    context.obj = home
    if context.invoked_subcommand:
        return
    with open_home(home) as project:
        found = project.store.read(access.list_tokens)
    if as_json:
        print_json(found)
        return
    for token in found:
        print(f"{token.role:<9} {token.created:%Y-%m-%d %H:%M} UTC  {token.name}")
    if not found:
        note("There is no token yet: run enwalk tokens add NAME.")


@tokens.command()
def add(
    context: Context,
    name: Annotated[str, Argument(help="Whose it is. The audit trail shows this name.")],
    role: Annotated[str, Option(help="viewer, reviewer, ingest or admin.")] = "reviewer",
    home: Home = None,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    from enwalk.web import access

    chosen: Any = role.strip().lower()
    with open_home(home or context.obj) as project:
        secret = access.add(project.store, name, chosen)
        address = project.settings.web_url or project.store.read(access.CONSOLE_ADDRESS.get)
    print(secret)
    if address and chosen != "ingest":
        note(f"To sign in as {name}, open {access.link(address, secret)}")


@tokens.command()
def revoke(context: Context, name: str, home: Home = None) -> None:
    """End a token and its sessions at once."""
    from enwalk.web import access

    with open_home(home or context.obj) as project:
        access.revoke(project.store, name)
    print(printable(f"The token {name} is revoked."))


COMMANDS = (campaigns, spammers, erase)
GROUPS = {"tokens": tokens}
