"""Where a running deployment keeps its management sockets and logs."""

import fcntl
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from txtriage_base import management
from txtriage_base.errors import InputError, TxtriageError

DEFAULT_NAME = "default"
DYING_SECONDS = 10  # For the supervisor to notice a death, or to take the deployment down.


def run_directory(name: str) -> Path:
    """Return the directory of this user's deployment `name`. TXTRIAGE_RUN_DIR moves them all."""
    if not re.fullmatch(r"\w[\w.-]{0,31}", name, re.ASCII):
        raise InputError(f"--name {name!r}: use at most 32 letters, digits, dots and dashes")
    usual = f"/tmp/txtriage-{os.getuid()}" if os.getuid() else "/run/txtriage"
    return Path(os.environ.get("TXTRIAGE_RUN_DIR") or usual, name)


def running_socket(process: str, name: str = DEFAULT_NAME) -> Path:
    """Return the management socket of `controller`, `server`, `switch` or `testbed`."""
    path = run_directory(name) / f"{process}.sock"
    if path.parent.exists():
        _require_private(path.parent)
    if management.is_listening(path):
        return path
    if is_claimed(name):
        if process == "testbed":
            raise TxtriageError("The deployment is on its way up or down. Try again shortly.")
        why = _last_deaths(name)
        raise TxtriageError(f"The deployment's {process} is not ready. Try again shortly.{why}")
    sockets = filter(management.is_listening, path.parent.parent.glob("*/testbed.sock"))
    others = ", ".join(sorted(socket.parent.name for socket in sockets))
    advice = f"Choose with --name among: {others}" if others else "Start one with `txtriage up`"
    which = f"No deployment named {name}" if others or name != DEFAULT_NAME else "No deployment"
    raise TxtriageError(f"{which} is up. {advice}.{_last_ending(name)}")


def why_silent(socket: Path) -> str:
    """The last words behind a deployment's socket that has stopped answering, on new lines."""
    name = socket.parent.name
    if socket.parent.parent != run_directory(DEFAULT_NAME).parent:
        return ""
    deadline = time.monotonic() + DYING_SECONDS
    while is_claimed(name) and time.monotonic() < deadline:
        if deaths := _last_deaths(name):
            return deaths
        time.sleep(0.1)
    return _last_ending(name)


def _last_deaths(name: str) -> str:
    with suppress(TxtriageError):
        status = management.call(run_directory(name) / "testbed.sock", "status", timeout_s=5)
        deaths = (process.get("last_death") for process in status["processes"].values())
        return "".join(f"\n{death}" for death in deaths if death)
    return ""


def _last_ending(name: str) -> str:
    """Why the last deployment of this name ended, if it was not told to."""
    with suppress(OSError):
        return f"\nThe last deployment ended by itself: {_ending_path(name).read_text()}"
    return ""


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
        _ending_path(name).unlink(missing_ok=True)
        ending = None
        try:
            yield directory
        except TxtriageError as error:
            ending = str(error)
            raise
        finally:
            shutil.rmtree(directory, ignore_errors=True)  # First, in case the disk is full.
            if ending:
                with suppress(OSError):
                    _ending_path(name).write_text(ending)


def _ending_path(name: str) -> Path:
    return run_directory(name).with_name(f"{name}+ending")


def _lock_path(name: str) -> Path:
    return run_directory(name).with_name(f"{name}+lock")


def _require_private(directory: Path) -> None:
    """Anyone can make a directory in /tmp, and so plant sockets in it."""
    status = directory.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
        raise TxtriageError(f"{directory} is not your directory. Set TXTRIAGE_RUN_DIR to one.")
