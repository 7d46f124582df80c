"""Splits a `.cypher` file into statements."""

import re
from pathlib import Path
from typing import NamedTuple

from engine.files.text import MAX_WHOLE_FILE, at_line, opened

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | (?P<command>^[ \t]*:(?:begin|commit|rollback|use|params?|source)\b)
      | (?P<end>;)
      | '(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+" | `[^`]*` | [^'"`/;\n]+
      | (?P<unclosed>['"`]|/\*) | .""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


class Statement(NamedTuple):
    place: str  # file and line, for messages
    text: str


def read_script(path: Path) -> list[Statement]:
    with opened(path, most=MAX_WHOLE_FILE) as file:
        source = file.read()
    statements: list[Statement] = []
    parts: list[str] = []
    line = start = 1
    for token in _TOKEN.finditer(source + "\n;"):
        if token["unclosed"]:
            raise at_line(f"this {token[0]} is never closed; close it.", path, line)
        if token["end"]:
            if parts:
                statements.append(Statement(f"{path}, line {start}", "".join(parts)))
            parts = []
        elif parts:
            parts.append(token[0])
        elif token["command"]:
            # The loader makes its own transactions.
            if not re.match(r"\s*:(begin|commit)", token[0]):
                raise at_line("only cypher-shell knows this command; remove it.", path, line)
        elif token[0].strip() and not token["comment"]:
            parts, start = [token[0]], line
        line += token[0].count("\n")
    return statements
