"""Writes docs/commands.md from the command line's own help.

python scripts/command_reference.py
"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from engine.cli.main import app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
_COMMON = ("--graph", "--env-file", "--json")
_OPENING = """# Commands

<!-- Written by scripts/command_reference.py; change the command's help instead. -->

The exit status is 0 when done, 1 on a failure, and 2 for wrong usage or input.
A command takes those of these options that its synopsis lists:
"""


def reference() -> str:
    root: Any = get_command(app)
    contexts = list(_leaves(root.context_class(root, info_name="engine")))
    common = {
        option.opts[0]: _row(option, context)
        for context in contexts
        for option in _options(context)
        if option.opts[0] in _COMMON
    }
    table = _table([common[name] for name in _COMMON])
    return "\n".join([_OPENING, table, *map(_section, contexts)])


def _leaves(context: Any) -> Iterator[Any]:
    if not hasattr(context.command, "commands"):
        yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from _leaves(command.context_class(command, info_name=name, parent=context))


def _options(context: Any) -> list[Any]:
    return [one for one in context.command.params if one.param_type_name == "option"]


def _section(context: Any) -> str:
    options = _options(context)
    own = [_row(one, context) for one in options if one.opts[0] not in _COMMON]
    # Typer brackets an optional argument again, where its name already says what it is.
    arguments = [
        one.metavar or one.name.upper()
        for one in context.command.params
        if one.param_type_name == "argument"
    ]
    common = [f"[{one.get_help_record(context)[0]}]" for one in options if one.opts[0] in _COMMON]
    synopsis = " ".join([context.command_path, *arguments, *["[OPTIONS]"] * bool(own), *common])
    text = inspect.cleandoc(context.command.help)
    parts = [f"## `{context.command_path}`\n", f"```\n{synopsis}\n```\n", f"{text}\n"]
    return "\n".join([*parts, _table(own)] if own else parts)


def _row(option: Any, context: Any) -> str:
    cells = option.get_help_record(context)
    name, meaning = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
    return f"| `{name}` | {meaning} |\n"


def _table(rows: list[str]) -> str:
    return "".join(["| option | meaning |\n|---|---|\n", *rows])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
