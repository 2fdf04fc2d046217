"""Finds the native programs, libraries and compiled P4 that come with the distribution."""

import os
from importlib.metadata import distribution
from pathlib import Path

from txtriage_base.errors import TxtriageError


def installed(relative: str) -> Path:
    """Return the path of `bin/netsilo`, `p4/v1model` and the like.

    TXTRIAGE_FILES names a CMake build directory to use instead of the installed files.
    """
    root = os.environ.get("TXTRIAGE_FILES") or str(
        distribution("txtriage").locate_file("txtriage_files")
    )
    path = Path(root, relative).absolute()
    if not path.exists():
        raise TxtriageError(f"{path} is missing. Run `make build`, or install txtriage again.")
    return path
