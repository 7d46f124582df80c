"""Files of questions: JSON Lines, a JSON list, or just a question a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.files.text import opened, suffix_of
from engine.options import Question
from engine.results import Failed


def holds_questions(folder: Path) -> bool:
    return any(folder.glob("*.jsonl*"))


def read_questions(path: Path) -> list[Question | Failed]:
    """A line that is no question keeps its place, as a failure."""
    rows: list[Question | Failed] = []
    for line, entry in _entries(path):
        problem, fields = None, {}
        try:
            fields = _fields(json.loads(entry) if isinstance(entry, str) else entry)
            rows.append(_question(fields, line))
        except json.JSONDecodeError as error:
            problem = f"not JSON ({error.msg}); fix that line."
        except InputError as error:
            problem = str(error)
        if problem:
            message = f"{path}, line {line}: {problem}"
            rows.append(Failed([str(entry)[:200]], message, fields.get("id", line)))
    if not rows:
        raise InputError(f'{path} holds no questions; write lines like {{"question": "..."}}.')
    return rows


def read_examples(path: Path) -> list[Question]:
    """Questions with their answers. Any line that is not one is an error."""
    examples = []
    for row in read_questions(path):
        if isinstance(row, Failed):
            raise InputError(row.error)
        examples.append(row)
    if not any(example.answers or example.route for example in examples):
        raise InputError(f"No question in {path} has `answers`; add them, as keys or names.")
    return examples


def _entries(path: Path) -> Iterator[tuple[int, Any]]:
    with opened(path) as file:
        text = file.read()
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if suffix_of(path) == ".txt":
        yield from ((n, {"question": line}) for n, line in lines)
    elif text.lstrip().startswith("["):
        try:
            yield from enumerate(json.loads(text), 1)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from None
    else:
        yield from lines


def _fields(entry: Any) -> dict[str, Any]:
    return {name.strip().lower(): v for name, v in entry.items()} if type(entry) is dict else {}


def _question(fields: dict[str, Any], line: int) -> Question:
    if not isinstance(fields.get("question"), str):
        raise InputError('expected an object like {"question": "..."}; fix that line.')

    def texts(name: str) -> list[str]:
        given = fields.get(name)
        values = given if isinstance(given, list) else [given] * (given is not None)
        if any(type(value) not in (str, int, float) for value in values):
            raise InputError(f"`{name}` must be a list of texts; fix that line.")
        return [str(value) for value in values]

    return Question(
        fields["question"],
        fields.get("id", line),
        texts("topic_entities"),
        texts("answers") or texts("answer"),
        texts("relation_path"),
        fields.get("graph") or (),
    )
