"""A journal that a station of format 1 wrote. Later releases must open it as it is."""

import shutil
import sqlite3
from contextlib import closing

from console.journal.layout import FILE_NAME
from tests.conftest import DATA

SAMPLE = DATA / "journal_format_1.sqlite"
FACTS = 35
HEAD = "ee887c6beadb3322b52f38a2d490a8e1263511cfe59a27d95193c2c0c61ce942"


def copy_of_sample(folder):
    return shutil.copyfile(SAMPLE, folder / FILE_NAME)


def tamper(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as file:
        for (name,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            file.execute(f"DROP TRIGGER {name}")
        for statement in statements:
            file.execute(statement)
