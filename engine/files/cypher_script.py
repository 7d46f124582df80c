"""Splits a `.cypher` file into statements."""

import re
from pathlib import Path
from typing import NamedTuple

from engine.errors import InputError
from engine.files.text import opened

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | (?P<command>^[ \t]*:(?:begin|commit|rollback|use|params?|source)\b)
      | (?P<end>;)
      | '(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+" | `[^`]*` | [^'"`/;\n]+ | .""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


class Statement(NamedTuple):
    place: str  # file and line, for messages
    text: str


def read_script(path: Path) -> list[Statement]:
    with opened(path) as file:
        source = file.read()
    statements: list[Statement] = []
    parts: list[str] = []
    line = start = 1
    for token in _TOKEN.finditer(source + "\n;"):
        if token["end"]:
            if parts:
                statements.append(Statement(f"{path}, line {start}", "".join(parts)))
            parts = []
        elif parts:
            parts.append(token[0])
        elif token["command"]:
            if not re.match(
                r"\s*:(begin|commit)", token[0]
            ):  # the loader makes its own transactions
                raise InputError(
                    f"{path}, line {line}: only cypher-shell knows this command; remove it."
                )
        elif token[0].strip() and not token["comment"]:
            parts, start = [token[0]], line
        line += token[0].count("\n")
    return statements
