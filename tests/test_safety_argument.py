"""The safety argument names files and tests. It is worth nothing if they have gone."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ARGUMENT = (ROOT / "docs" / "safety.md").read_text(encoding="utf-8")
CLAIMS = re.findall(r"^## \d.*?(?=^## )", ARGUMENT, re.MULTILINE | re.DOTALL)


def test_each_claim_names_files_and_tests_that_exist():
    texts = (path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    defined = {name for text in texts for name in re.findall(r"def (test_\w+)", text)}
    assert CLAIMS
    for claim in CLAIMS:
        files, tests = re.findall(r"`([\w/]+\.py)`", claim), re.findall(r"`(test_\w+)`", claim)
        assert files and tests, claim.splitlines()[0]
        assert [name for name in files if not (ROOT / name).is_file()] == []
        assert [name for name in tests if name not in defined] == []
