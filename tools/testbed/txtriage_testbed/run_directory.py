"""Where a running deployment keeps its management sockets and logs."""

import fcntl
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from txtriage_base.errors import InputError, TxtriageError

DEFAULT_NAME = "default"


def run_directory(name: str) -> Path:
    """Return the directory of this user's deployment `name`. TXTRIAGE_RUN_DIR moves them all."""
    if not re.fullmatch(r"\w[\w.-]{0,31}", name, re.ASCII):
        raise InputError(f"--name {name!r}: use at most 32 letters, digits, dots and dashes")
    usual = f"/tmp/txtriage-{os.getuid()}" if os.getuid() else "/run/txtriage"
    return Path(os.environ.get("TXTRIAGE_RUN_DIR") or usual, name)


def running_socket(process: str, name: str = DEFAULT_NAME) -> Path:
    """Return the management socket of `controller`, `server`, `switch` or `testbed`."""
    path = run_directory(name) / f"{process}.sock"
    if not path.exists():
        if is_claimed(name):
            raise TxtriageError(f"The deployment's {process} is not ready. Try again shortly.")
        which = "No deployment" if name == DEFAULT_NAME else f"No deployment named {name}"
        log = log_path(name)
        why = f" The last one left a log, {log}." if log.exists() and log.stat().st_size else ""
        raise TxtriageError(f"{which} is up. Start one with `txtriage up`.{why}")
    _require_private(path.parent)
    return path


def log_path(name: str) -> Path:
    """The supervisor's log. It outlasts the deployment, to say why that ended."""
    return run_directory(name).with_name(f"{name}+log")


def is_claimed(name: str) -> bool:
    """Whether the deployment is up, or on its way up or down."""
    try:
        with _lock_path(name).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def claim(name: str) -> Iterator[Path]:
    """Hold an empty directory for `name`, unless a live deployment has it."""
    directory = run_directory(name)
    try:
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_private(directory.parent)
        lock = _lock_path(name).open("w")
    except OSError as error:
        raise TxtriageError(
            f"cannot use {directory.parent}: {error.strerror}. Set TXTRIAGE_RUN_DIR."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TxtriageError(
                f"The deployment {name!r} is already up. Stop it with `txtriage down`, "
                "or start another with --name."
            ) from None
        # A power cut leaves the directory behind. Any other one of this name is the user's.
        if (directory / "deployment.yaml").is_file() and (directory / "server.log").is_file():
            shutil.rmtree(directory)
        try:
            directory.mkdir(mode=0o700)
        except FileExistsError:
            raise TxtriageError(f"{directory} is in the way. Remove it, or use --name.") from None
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def _lock_path(name: str) -> Path:
    return run_directory(name).with_name(f"{name}+lock")


def _require_private(directory: Path) -> None:
    """Anyone can make a directory in /tmp, and so plant sockets in it."""
    status = directory.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
        raise TxtriageError(f"{directory} is not your directory. Set TXTRIAGE_RUN_DIR to one.")
