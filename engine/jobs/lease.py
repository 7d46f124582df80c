"""Keeps a run's lease alive, and stops the run when the lease is lost."""

import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial

import psutil

from engine.errors import EngineError
from engine.ledger.runs import LEASE, Runs
from engine.progress import Advance, Reporter

Clock = Callable[[], datetime]

HEARTBEAT_SECONDS = 3.0


class Stopped(EngineError):
    """The run was cancelled, or its lease ran out."""


def new_holder() -> str:
    return f"{_place()} {psutil.Process().pid} {secrets.token_hex(4)}"


def is_dead(holder: str) -> bool:
    """Known for a process on this machine. Elsewhere, only the end of its lease tells."""
    place, pid, _ = holder.rsplit(" ", 2)
    if place != _place():
        return False
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _place() -> str:
    """Containers may share a host name but not process ids.

    Their first process tells them apart.
    """
    with suppress(psutil.Error):
        return f"{socket.gethostname()}@{psutil.Process(1).create_time():.0f}"
    return socket.gethostname()


class Leased(Reporter):
    """A run reports its progress after every batch, which makes that the place to stop it."""

    def __init__(self, inner: Reporter, runs: Runs, run: str, holder: str, clock: Clock) -> None:
        self._inner, self._clock = inner, clock
        self._renew = partial(runs.renew, run, holder)
        self._renewed_at, self._wanted = clock(), True
        self._stage: str | None = None
        self._progress = 0.0

    def note(self, message: str) -> None:
        self._inner.note(message)

    @contextmanager
    def task(self, description: str, total: float | None = None) -> Iterator[Advance]:
        def checked(amount: float) -> None:
            advance(amount)
            self._progress += amount / (total or 1)
            self._check()

        self._stage, self._progress = description, 0.0
        self._check()
        with self._inner.task(description, total) as advance:
            yield checked

    @contextmanager
    def beating(self) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with suppress(EngineError):  # the ledger may be back before the lease ends
                    self._heartbeat()

        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()

    def _heartbeat(self) -> None:
        now = self._clock()
        self._wanted, self._renewed_at = self._renew(now, self._stage, self._progress), now

    def _check(self) -> None:
        if self._clock() - self._renewed_at > LEASE / 2:  # as after a laptop's sleep
            self._heartbeat()
        if not self._wanted:
            raise Stopped("The run was cancelled or taken over; `engine runs list` says which.")
