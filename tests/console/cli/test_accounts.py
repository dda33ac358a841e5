import json

import pytest
from typer.testing import CliRunner

from console.cli.main import build
from console.journal.store import Journal
from console.station.accounts.accounts import Accounts
from profiles.errors import InputError


@pytest.fixture
def run(tmp_path):
    def run(line, stdin=""):
        words = line.split()
        arguments = [*words, "--data", str(tmp_path)]
        return CliRunner().invoke(build(words[0]), arguments, input=stdin, catch_exceptions=False).stdout

    return run


def test_a_piped_password_keeps_its_spaces_and_loses_what_windows_adds(run, tmp_path):
    assert run("user add shift --role Supervisor --password-stdin", "\ufeff two words \r\n") == ""
    with Accounts(tmp_path) as accounts:
        assert accounts.log_in("shift", " two words ")
    assert json.loads(run("user list --json")) == {"name": "shift", "role": "supervisor", "disabled": False}


def test_a_token_is_printed_alone_and_its_life_is_journalled_without_it(run, tmp_path):
    (token,) = run("token add agent --valid-for 12h").splitlines()
    entry = json.loads(run("token list --json"))
    run(f"token revoke {entry['id']}")
    assert (entry["status"], json.loads(run("token list --json"))["status"]) == ("valid", "revoked")
    with Journal.open(tmp_path, read_only=True) as journal:
        changes = [fact.body.change for fact in journal.scan()]
    assert changes == ["token issued for 12 h", f"token {entry['id']} revoked"]
    assert not any(token.encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("user add agent --role operator --password-stdin", "already an account"),
        ("user add other --role operator --password-stdin", "password is empty"),
        ("user add other --role operator", "--password-stdin"),
        ("user disable agnet", "Did you mean 'agent'"),
        ("user password agent --password-stdin", "no password"),
        ("token add shift", "is a person"),
        ("token add other --valid-for 90", "not a duration"),
    ],
)
def test_a_slip_gets_one_message_and_changes_nothing(run, tmp_path, line, words):
    with Accounts(tmp_path) as accounts:
        before = [accounts.add("agent", "advisor"), accounts.add("shift", "supervisor")]
        with pytest.raises(InputError, match=words):
            run(line)
        assert (accounts.listed(), accounts.tokens()) == (before, [])


def test_a_mistyped_folder_is_not_shown_as_a_station_without_accounts(run, tmp_path):
    with pytest.raises(InputError, match="Check --data"):
        run("user list")
    assert list(tmp_path.iterdir()) == []
