"""The commands page is the commands' own help. Write it with `python -m tests.console.cli.test_reference`."""

from typer.main import get_command

from console.cli.main import build
from console.engineering.tables import table
from tests.conftest import DATA

ROOT = DATA.parents[1]
PAGE = ROOT / "docs" / "commands.md"
FILE_FLAGS = "--encoding"
HEAD = """# Commands

`PROFILE` is a path or a bundled name (`reactor`, `column`, `robot`). `--json` prints one JSON object a
line, and nothing else, on standard output. Exit 0 is success, 1 a negative answer, and 2 unusable input.
`--help` describes each option. FILE FLAGS say what a [recording](readings.md) does not.

"""


def commands(command=None, path=("plantgate",)):
    command = command or get_command(build())
    children = getattr(command, "commands", {})
    if not children or (command.invoke_without_command and len(path) > 1):
        yield path, command
    for name, child in children.items():
        if not child.hidden:
            yield from commands(child, (*path, name))


def usage(command):
    options = [p for p in command.params if p.param_type_name == "option" and not p.hidden]
    flags = [option.opts[0] if option.required else f"[{option.opts[0]}]" for option in options]
    if f"[{FILE_FLAGS}]" in flags:
        flags[flags.index("[--column]") :] = ["[FILE FLAGS]"]
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    return [*(p.name.upper() if p.required else f"[{p.name.upper()}]" for p in arguments), *flags]


def page():
    rows = [(f"`{' '.join([*path[1:], *usage(c)])}`", c.help.split("\n\n")[0]) for path, c in commands()]
    return HEAD + table(("`plantgate …`", "Does"), rows, padded=False) + "\n"


def test_the_commands_page_is_current():
    assert PAGE.read_text() == page()


if __name__ == "__main__":
    PAGE.write_text(page())
