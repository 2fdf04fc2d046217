"""Moves a command into the background once it has started up in the foreground."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path


def fork_until_ready(log: Path) -> Callable[[], None]:
    """Fork, and in the child return the function that lets the parent exit.

    Until then the child has the terminal: it shows progress, asks for sudo, and gets Ctrl-C.
    If it fails first, the parent exits as it did.
    """
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
        is_ready = os.read(reader, 1)
        os._exit(0 if is_ready else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) & 0xFF)
    os.close(reader)

    def detach() -> None:
        sys.stdout.flush()
        os.setsid()
        with log.open("w") as output, Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), 0)
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        os.write(writer, b"!")
        os.close(writer)

    return detach


def notify_systemd() -> None:
    """Tell systemd that a Type=notify service is ready."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)
