"""plantgate profile lint."""

import json

import typer

from console.cli.arguments import AsJson, ProfileName
from console.cli.output import say, tell


def command(profile: ProfileName, as_json: AsJson = False) -> None:
    """Report every fault of a profile, each with its line and fix.

    Exits 1 on an error, and 0 on warnings alone.
    """
    from console.engineering.lint import lint
    from profiles.loading import find_profile

    findings = lint(find_profile(profile), on_compile=tell)
    for finding in findings:
        file, line, key, code, severity, message, fix = finding
        text = f"{file}:{line}: {severity} {code}{f' at {key}' if key else ''}\n  {message}\n  Fix: {fix}"
        say(json.dumps(finding._asdict()) if as_json else text)
    errors = sum(finding.severity == "error" for finding in findings)
    if not as_json:
        say(
            f"Errors: {errors}. Warnings: {len(findings) - errors}."
            if findings
            else f"{profile}: no findings."
        )
    raise typer.Exit(1 if errors else 0)
