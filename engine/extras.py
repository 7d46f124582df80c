"""The optional parts of the install, which pyproject.toml lists."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.errors import EngineError


class MissingExtra(EngineError, ImportError):
    """Also an ImportError, since importing an integration can raise it."""


def how_to_install(name: str) -> str:
    # From the source, because a package index may know another project by this one's name.
    return f"run `pip install '.[{name}]'` in the engine's source folder"


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Goes around the imports that only this extra provides."""
    try:
        yield
    except MissingExtra:
        raise
    except ImportError as error:
        raise MissingExtra(f"That needs the `{name}` extra; {how_to_install(name)}.") from error
