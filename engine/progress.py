"""How long operations tell their caller what is happening."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]


class Reporter:
    """Logs notes and ignores progress. Subclass it to show either."""

    def note(self, message: str) -> None:
        logging.getLogger("engine").info(message)

    @contextmanager
    def task(self, description: str, total: float | None = None) -> Iterator[Advance]:
        yield lambda _: None
