import os
import subprocess

from tests.stations import PLANTGATE


def test_redirected_output_is_utf_8_whatever_the_code_page():
    command = [*PLANTGATE, "profile", "lint", "Kühler→2.toml"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert "Kühler→2.toml" in done.stderr.decode()
    assert b"\r" not in done.stderr
