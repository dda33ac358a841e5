"""plantgate schema"""

import json

from console.cli.arguments import AsJson


def command(as_json: AsJson = False) -> None:
    """Print the JSON Schema of an advisor's decision."""
    from console.records.decisions import decision_schema

    print(json.dumps(decision_schema(), indent=None if as_json else 2))
