"""Keeping a folder of cached results from growing."""

import shutil
from pathlib import Path


def keep_newest(folder: Path, count: int) -> None:
    """Of its files and folders. A draft, whose name starts with a dot, counts as one."""
    for old in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-count]:
        if old.is_dir():
            shutil.rmtree(old, ignore_errors=True)
        else:
            old.unlink(missing_ok=True)
