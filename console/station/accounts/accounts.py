"""Who may call the station. Nothing is cached, so a change by another process holds from the next call."""

import hashlib
import re
import secrets
import sqlite3
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, Self

from argon2 import PasswordHasher, profiles
from argon2.exceptions import InvalidHashError, VerificationError

from console.records.base import Role
from console.records.views import Actor
from console.station.accounts.store import Store, StoreUnavailable
from profiles.errors import InputError, nearest

SESSION_S = 24 * 3600.0  # longer than a shift and its handover, so that nobody is thrown out during one
MAX_PASSWORD_CHARACTERS = 1024
TOKEN_ID_CHARACTERS = 12
# The authors of facts that no account made.
RESERVED_NAMES = ("station", "plantgate")


class Account(NamedTuple):
    name: str
    role: Role
    disabled: bool


class TokenEntry(NamedTuple):
    id: str
    name: str
    issued_s: float
    expires_s: float
    status: Literal["valid", "expired", "revoked"]


class _Session(NamedTuple):
    name: str
    password_hash: str  # it ends when this changes
    expires_s: float


def name_key(name: str) -> str:
    """Names that differ only in case or in Unicode spelling are one account."""
    return unicodedata.normalize("NFKC", name.strip()).casefold()


def _random_token() -> str:
    return f"pg_{secrets.token_urlsafe(32)}"


def _digest(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def _as_bytes(password: str) -> bytes:
    return unicodedata.normalize("NFC", password).encode(errors="surrogateescape")


class Accounts:
    """`throwaway` accounts, for a demo or a drill, hash their passwords cheaply."""

    def __init__(
        self, data: Path, *, throwaway: bool = False, clock: Callable[[], float] = time.time
    ) -> None:
        self._store = Store(data)
        self._clock = clock
        # By token digest: what a full disk kept from being stored. It lasts as long as this process.
        self._unstored: dict[str, _Session] = {}
        self._logged_out: set[str] = set()
        self._hasher = PasswordHasher.from_parameters(profiles.CHEAPEST) if throwaway else PasswordHasher()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def listed(self) -> list[Account]:
        rows = self._store.read("SELECT name, role, disabled FROM accounts ORDER BY key")
        return [Account(name, role, bool(disabled)) for name, role, disabled in rows]

    def find(self, name: str) -> Account | None:
        return next((each for each in self.listed() if name_key(each.name) == name_key(name)), None)

    def get(self, name: str) -> Account:
        if account := self.find(name):
            return account
        names = [each.name for each in self.listed()]
        raise InputError(f"There is no account {name!r:.70}.{nearest(name, names) if names else ''}")

    def supervisors(self) -> list[str]:
        return [each.name for each in self.listed() if each.role == "supervisor" and not each.disabled]

    def check_new_name(self, name: str) -> None:
        if not re.fullmatch(r"\w([\w.\-@' ]{0,62}[\w.])?", unicodedata.normalize("NFC", name)):
            raise InputError(f"{name!r:.70} cannot be a name. Use up to 64 letters, digits and . - _ @ '")
        if name_key(name) in RESERVED_NAMES:
            raise InputError(f"The journal uses the name '{name}' for the station itself. Choose another.")
        if taken := self.find(name):
            raise InputError(f"There is already an account '{taken.name}' ({taken.role}). Nothing changed.")

    def add(self, name: str, role: Role, password: str | None = None, *, synthetic: bool = False) -> Account:
        """An account without a password cannot log in or sign. It is reached by a token alone."""
        self.check_new_name(name)
        hashed = None if password is None else self._hash(password)
        with self._store.transaction() as database:
            self.check_new_name(name)  # another command may have taken it meanwhile
            database.execute(
                "INSERT INTO accounts (key, name, role, synthetic, password_hash) VALUES (?, ?, ?, ?, ?)",
                (name_key(name), unicodedata.normalize("NFC", name), role, synthetic, hashed),
            )
        return self.get(name)

    def set_password(self, name: str, password: str) -> None:
        """Ends the account's sessions."""
        if self.get(name).role == "advisor":
            raise InputError(f"'{name}' is an advisor, which has tokens and no password.")
        hashed = self._hash(password)
        with self._store.transaction() as database:
            database.execute("UPDATE accounts SET password_hash = ? WHERE key = ?", (hashed, name_key(name)))
            self._revoke_all(database, name)

    def set_disabled(self, name: str, disabled: bool) -> None:
        """Disabling revokes its tokens and sessions for good."""
        self.get(name)
        with self._store.transaction() as database:
            database.execute("UPDATE accounts SET disabled = ? WHERE key = ?", (disabled, name_key(name)))
            if disabled:
                self._revoke_all(database, name)

    def password_matches(self, name: str, password: str) -> bool:
        """Slow by design: call it off the event loop."""
        return self._matching_hash(name, password) is not None

    def log_in(self, name: str, password: str) -> str | None:
        """A session's token, or None. Slow by design."""
        matched = self._matching_hash(name, password)
        if matched is None:
            return None
        try:
            return self._stored_session(name, matched)
        except StoreUnavailable:
            token, now_s = _random_token(), self._clock()
            self._unstored[_digest(token)] = _Session(name, matched, now_s + SESSION_S)
            return token

    def _stored_session(self, name: str, matched: str) -> str | None:
        with self._store.transaction() as database:
            if self._password_hash(name) != matched:  # changed or disabled while it was being checked
                return None
            database.execute(
                "DELETE FROM tokens WHERE key = ? AND expires_s < ?", (name_key(name), self._clock())
            )
            return self._new_token(database, name, SESSION_S)

    def issue(self, name: str, valid_s: float) -> str:
        with self._store.transaction() as database:
            if self.get(name).disabled:
                raise InputError(f"'{name}' is disabled. Enable it first with `plantgate user enable`.")
            return self._new_token(database, name, valid_s)

    def actor(self, token: str) -> Actor | None:
        """Whose token this is, while it is valid."""
        digest, now_s = _digest(token), self._clock()
        if digest in self._logged_out:
            return None
        if session := self._unstored.get(digest):
            rows = self._store.read(
                "SELECT name, role, synthetic FROM accounts "
                "WHERE key = ? AND password_hash = ? AND NOT disabled",
                name_key(session.name),
                session.password_hash,
            )
            if not rows or now_s >= session.expires_s:
                self._unstored.pop(digest, None)
                return None
        else:
            rows = self._store.read(
                "SELECT name, role, synthetic FROM tokens JOIN accounts USING (key) "
                "WHERE digest = ? AND expires_s > ? AND NOT revoked AND NOT disabled",
                digest,
                now_s,
            )
        return Actor(name=rows[0][0], role=rows[0][1], synthetic=bool(rows[0][2])) if rows else None

    def tokens(self) -> list[TokenEntry]:
        """Advisors' tokens. People's sessions are not listed."""
        rows = self._store.read(
            "SELECT substr(digest, 1, ?), name, issued_s, expires_s, "
            "CASE WHEN revoked THEN 'revoked' WHEN expires_s > ? THEN 'valid' ELSE 'expired' END "
            "FROM tokens JOIN accounts USING (key) WHERE role = 'advisor' ORDER BY key, issued_s",
            TOKEN_ID_CHARACTERS,
            self._clock(),
        )
        return [TokenEntry(*row) for row in rows]

    def revoke(self, id_or_name: str) -> list[TokenEntry]:
        """Revoke one token by its id, or all of an advisor's. Returns those that were valid."""
        entries = self.tokens()
        chosen = [entry for entry in entries if name_key(id_or_name) in (entry.id, name_key(entry.name))]
        if not chosen:
            # What was typed is not repeated, because it may be a token.
            raise InputError("No token has that id or advisor's name. See `plantgate token list`.")
        with self._store.transaction() as database:
            database.executemany(
                "UPDATE tokens SET revoked = 1 WHERE digest LIKE ?", [(f"{entry.id}%",) for entry in chosen]
            )
        return [entry for entry in chosen if entry.status == "valid"]

    def log_out(self, token: str) -> None:
        if self._unstored.pop(digest := _digest(token), None):
            return
        try:
            with self._store.transaction() as database:
                database.execute("UPDATE tokens SET revoked = 1 WHERE digest = ?", (digest,))
        except StoreUnavailable:
            self._logged_out.add(digest)

    def _hash(self, password: str) -> str:
        if not password.strip():
            raise InputError("The password is empty. Nothing changed.")
        if len(password) > MAX_PASSWORD_CHARACTERS:
            raise InputError(f"The password is longer than {MAX_PASSWORD_CHARACTERS} characters.")
        return self._hasher.hash(_as_bytes(password))

    def _password_hash(self, name: str) -> str | None:
        query = "SELECT password_hash FROM accounts WHERE key = ? AND NOT disabled"
        return next((hashed for (hashed,) in self._store.read(query, name_key(name))), None)

    def _matching_hash(self, name: str, password: str) -> str | None:
        hashed = self._password_hash(name)
        if hashed is None:
            # The same work as for a known name, so that timing does not tell which names exist.
            self._hasher.hash(_as_bytes(password))
            return None
        try:
            self._hasher.verify(hashed, _as_bytes(password))
        except (VerificationError, InvalidHashError):
            return None
        return hashed

    def _new_token(self, database: sqlite3.Connection, name: str, valid_s: float) -> str:
        token, now_s = _random_token(), self._clock()
        database.execute(
            "INSERT INTO tokens (digest, key, issued_s, expires_s) VALUES (?, ?, ?, ?)",
            (_digest(token), name_key(name), now_s, now_s + valid_s),
        )
        return token

    @staticmethod
    def _revoke_all(database: sqlite3.Connection, name: str) -> None:
        database.execute("UPDATE tokens SET revoked = 1 WHERE key = ?", (name_key(name),))
