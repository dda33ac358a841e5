"""plantgate user"""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from console.cli.arguments import AsJson, Data
from console.cli.secrets import FromStdin, read_password

if TYPE_CHECKING:
    from console.station.accounts.accounts import Account, Accounts

app = typer.Typer(
    help="People's accounts. A change holds at once, also while the station runs.",
    rich_markup_mode=None,
    no_args_is_help=True,
)


class PersonRole(StrEnum):
    operator = "operator"
    supervisor = "supervisor"
    engineer = "engineer"
    instructor = "instructor"


@app.command()
def add(
    name: str,
    role: Annotated[PersonRole, typer.Option(case_sensitive=False)],
    data: Data,
    password_stdin: FromStdin = False,
) -> None:
    """Add a person."""
    from console.station.accounts.accounts import Accounts

    with Accounts(data) as accounts:
        accounts.check_new_name(name)
        account = accounts.add(name, role.value, read_password(password_stdin, twice=True))
    record(data, account, "added")


@app.command("list")
def list_accounts(data: Data, as_json: AsJson = False) -> None:
    """List the accounts, advisors' too."""
    from console.cli.output import say

    with existing(data) as accounts:
        listed = accounts.listed()
    width = max((len(account.name) for account in listed), default=0)
    for account in listed:
        line = f"{account.name:{width}}  {account.role:10}  {'disabled' if account.disabled else 'enabled'}"
        say(json.dumps(account._asdict()) if as_json else line)


@app.command()
def password(name: str, data: Data, password_stdin: FromStdin = False) -> None:
    """Give a person a new password. Their sessions end and their standing approvals lapse."""
    with existing(data) as accounts:
        account = accounts.get(name)
        accounts.set_password(name, read_password(password_stdin, twice=True))
    record(data, account, "password changed")


@app.command()
def disable(name: str, data: Data) -> None:
    """Shut an account out. Its sessions and tokens end and its standing approvals lapse."""
    with existing(data) as accounts:
        accounts.set_disabled(name, True)
        record(data, accounts.get(name), "disabled")


@app.command()
def enable(name: str, data: Data) -> None:
    """Let a disabled account in again."""
    with existing(data) as accounts:
        accounts.set_disabled(name, False)
        record(data, accounts.get(name), "enabled")


def existing(data: Path) -> "Accounts":
    """A mistyped folder must not look like a station without accounts."""
    from console.station.accounts.accounts import Accounts
    from console.station.accounts.store import FILE_NAME
    from profiles.errors import InputError

    if not (data / FILE_NAME).exists():
        raise InputError(f"{data} holds no accounts. Check --data, or add one with `plantgate user add`.")
    return Accounts(data)


def record(data: Path, account: "Account", change: str) -> None:
    """The change is made first, so that a full disk cannot keep an account from being shut out."""
    from console.cli.output import fail, tell
    from console.journal.opening import record_note
    from console.records.facts import AccountChanged
    from console.records.refusals import Refusal
    from profiles.errors import InputError

    done = f"{account.name} ({account.role}): {change}."
    try:
        record_note(data, "plantgate", AccountChanged(account=account.name, change=change, role=account.role))
    except (InputError, Refusal) as error:
        fail(f"{done} It holds, but the journal has no record of it. {error}")
    tell(done)
