"""`engine doctor`."""

from typer import Exit

from engine import Connection
from engine.cli.common import EnvFile, Json
from engine.cli.terminal import print_rows


def doctor(env_file: EnvFile = None, as_json: Json = False) -> None:
    """Check the connection, versions, Java, disk and device.

    Says what to fix, and exits 1 if something is broken. Starts and writes nothing.
    """
    from engine.api.doctor import doctor as examine

    checks = examine(Connection.from_file(env_file) if env_file else None)
    print_rows(checks, as_json=as_json, columns=("check", "status", "detail"))
    if any(check.status == "broken" for check in checks):
        raise Exit(1)
