import os
import subprocess
import sys

from tests.stations import PLANTGATE


def test_redirected_output_is_utf_8_whatever_the_code_page():
    command = [*PLANTGATE, "profile", "lint", "Kühler→2.toml"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert "Kühler→2.toml" in done.stderr.decode()
    assert b"\r" not in done.stderr


def test_neither_a_numerical_warning_nor_a_log_line_is_printed_over_a_console():
    def printed(first):
        noise = "numpy.float64(1e300) / 1e-300; logging.getLogger('asyncua').error('closed')"
        script = f"import logging, numpy; from console.cli import output; {first}; {noise}"
        return subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr.decode()

    unsilenced = printed("pass")
    assert "overflow" in unsilenced
    assert "closed" in unsilenced
    assert printed("output.silence_libraries()") == ""
