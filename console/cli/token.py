"""plantgate token"""

import json
from datetime import UTC, datetime
from typing import Annotated

import typer

from console.cli.arguments import AsJson, Data
from console.cli.user import existing, record

app = typer.Typer(
    help="Advisors' tokens. A change holds at once, also while the station runs.",
    rich_markup_mode=None,
    no_args_is_help=True,
)


@app.command()
def add(
    name: str,
    data: Data,
    valid_for: Annotated[str, typer.Option(help='A duration, such as "12h" or "30d".')] = "90d",
) -> None:
    """Print a new token for an advisor. Only its hash is kept, so it cannot be shown again."""
    from console.station.accounts.accounts import Accounts
    from profiles.durations import parse_duration, spoken
    from profiles.errors import InputError

    try:
        valid_s = parse_duration(valid_for)
    except ValueError as error:
        raise InputError(f"--valid-for: {error}") from None
    if valid_s <= 0:
        raise InputError("--valid-for must be longer than zero.")
    with Accounts(data) as accounts:
        account = accounts.find(name) or accounts.add(name, "advisor")
        if account.role != "advisor":
            raise InputError(f"'{account.name}' is a person, who logs in. Give the advisor another name.")
        token = accounts.issue(name, valid_s)
    record(data, account, f"token issued for {spoken(valid_s)}")
    print(token)


@app.command("list")
def list_tokens(data: Data, as_json: AsJson = False) -> None:
    """List tokens by id, with their advisor and expiry."""
    from console.cli.output import say

    with existing(data) as accounts:
        entries = accounts.tokens()
    for entry in entries:
        issued, expires = (
            datetime.fromtimestamp(moment_s, UTC).isoformat(timespec="seconds")
            for moment_s in (entry.issued_s, entry.expires_s)
        )
        row = {
            "id": entry.id,
            "name": entry.name,
            "status": entry.status,
            "issued": issued,
            "expires": expires,
        }
        say(json.dumps(row) if as_json else f"{entry.id}  {entry.status:7}  until {expires}  {entry.name}")


@app.command()
def revoke(id_or_name: str, data: Data) -> None:
    """Revoke one token by its id, or all of an advisor's by its name."""
    from console.cli.output import tell

    with existing(data) as accounts:
        revoked = accounts.revoke(id_or_name)
        for entry in revoked:
            record(data, accounts.get(entry.name), f"token {entry.id} revoked")
    if not revoked:
        tell("It was already revoked or expired.")
