import sqlite3
import stat
from contextlib import closing

import pytest

from console.station.accounts.accounts import SESSION_S, Accounts
from console.station.accounts.store import FILE_NAME
from profiles.errors import InputError


class Clock:
    now_s = 1e9

    def __call__(self):
        return self.now_s


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def accounts(tmp_path, clock):
    with Accounts(tmp_path / "data", throwaway=True, clock=clock) as accounts:
        accounts.add("operator", "operator", "first password")
        accounts.add("advisor", "advisor")
        yield accounts


def test_only_the_right_password_logs_in(accounts):
    assert accounts.actor(accounts.log_in("operator", "first password")).role == "operator"
    for name, password in [
        ("operator", "First password"),
        ("operator", ""),
        ("nobody", "x"),
        ("advisor", ""),
    ]:
        assert accounts.log_in(name, password) is None


def test_no_file_holds_a_password_or_token_and_only_the_owner_can_read_them(tmp_path):
    data = tmp_path / "real"
    with Accounts(data) as accounts:
        accounts.add("operator", "operator", "a long secret")
        token = accounts.issue("operator", 60)
        stored = b"".join(file.read_bytes() for file in data.iterdir())
        modes = {stat.S_IMODE(file.stat().st_mode) for file in data.iterdir()}
    assert b"$argon2id$" in stored
    assert b"a long secret" not in stored
    assert token.encode() not in stored
    assert (modes, stat.S_IMODE(data.stat().st_mode)) == ({0o600}, 0o700)


def test_names_and_passwords_match_however_their_accents_were_typed(accounts):
    accounts.add("Op\u00e9rateur 2", "operator", "caf\u00e9")
    assert accounts.actor(accounts.log_in("ope\u0301rateur 2 ", "cafe\u0301")).name == "Op\u00e9rateur 2"


@pytest.mark.parametrize("name", ["OPERATOR", "Station", "", " padded", "a\nb", "\x1b[2J", "x" * 65, "-flag"])
def test_a_name_that_could_pass_for_another_or_act_on_a_terminal_is_refused(accounts, name):
    with pytest.raises(InputError):
        accounts.add(name, "supervisor", "password")
    assert [account.role for account in accounts.listed()] == ["advisor", "operator"]


def test_tokens_and_sessions_expire(accounts, clock):
    token, session = accounts.issue("advisor", 60), accounts.log_in("operator", "first password")
    clock.now_s += 59
    assert accounts.actor(token)
    clock.now_s += 1
    assert accounts.actor(token) is None
    assert [entry.status for entry in accounts.tokens()] == ["expired"]
    assert accounts.actor(session)
    clock.now_s += SESSION_S
    assert accounts.actor(session) is None


def test_a_token_is_revoked_alone_by_its_id_or_with_the_rest_by_name(accounts, clock):
    first = accounts.issue("advisor", 60)
    clock.now_s += 1
    second = accounts.issue("advisor", 60)
    accounts.revoke(accounts.tokens()[0].id)
    assert (accounts.actor(first), accounts.actor(second).name) == (None, "advisor")
    accounts.revoke("Advisor")
    assert accounts.actor(second) is None


def test_a_token_given_in_place_of_its_id_is_not_repeated(accounts):
    token = accounts.issue("advisor", 60)
    with pytest.raises(InputError) as raised:
        accounts.revoke(token)
    assert token not in str(raised.value)


def test_a_change_made_elsewhere_holds_at_once_and_old_sessions_never_return(accounts, tmp_path, clock):
    session = accounts.log_in("operator", "first password")
    with Accounts(tmp_path / "data", throwaway=True, clock=clock) as elsewhere:
        elsewhere.set_disabled("operator", True)
        assert accounts.actor(session) is None
        assert accounts.log_in("operator", "first password") is None
        elsewhere.set_disabled("operator", False)
        assert accounts.actor(session) is None
        session = accounts.log_in("operator", "first password")
        elsewhere.set_password("operator", "second password")
    assert accounts.actor(session) is None
    assert accounts.log_in("operator", "first password") is None
    assert accounts.log_in("operator", "second password")


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer"):
        Accounts(tmp_path)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / FILE_NAME).write_text("not a database " * 100)
    with pytest.raises(InputError, match=FILE_NAME):
        Accounts(tmp_path)
    assert (tmp_path / FILE_NAME).read_text() == "not a database " * 100
