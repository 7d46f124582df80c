"""Runs the command line inside the test's process, which spares each call the import of torch."""

import gc
import json
from typing import NamedTuple

import pytest

from engine.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def refused(self, status, *words):
        """One line that names the cause, and no result."""
        last = self.err.splitlines()[-1]
        assert (self.status, self.out) == (status, "")
        assert last.startswith("Error: ")
        assert all(word in last for word in words), last
        return True


class Terminal:
    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch

    def __call__(self, *arguments):
        self._monkeypatch.setattr("sys.argv", ["engine", *map(str, arguments)])
        thresholds = gc.get_threshold()
        self._monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stop:
            main()
        gc.set_threshold(*thresholds)
        return Outcome(stop.value.code, *self._capsys.readouterr())
