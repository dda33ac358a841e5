"""plantgate profile: the engineer's workbench."""

import typer

from console.cli import (
    profile_campaign,
    profile_diff,
    profile_files,
    profile_fit,
    profile_identify,
    profile_import,
    profile_lint,
    profile_test,
    profile_validate,
)

app = typer.Typer(help="Write, check, fit and test a profile.", rich_markup_mode=None, no_args_is_help=True)

app.command("new")(profile_files.new)
app.command("identify")(profile_identify.command)
app.command("import")(profile_import.command)
app.command("fit")(profile_fit.command)
app.command("lint")(profile_lint.command)
app.command("test")(profile_test.command)
app.command("validate")(profile_validate.command)
app.command("campaign")(profile_campaign.command)
app.command("diff")(profile_diff.command)
app.command("show")(profile_files.show)
app.command("schema")(profile_files.schema)
