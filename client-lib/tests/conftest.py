import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from rig.waiting import wait_until_listening
from txtriage_base import management
from txtriage_base.installed import installed

LEDGER = json.dumps({"name": "ledger", "accounts": 8, "partitions": 2})


class Program:
    """A native program that has a management socket."""

    def __init__(self, name: str, socket: Path, *flags: str) -> None:
        self.socket = socket
        self.argv = [installed(f"bin/{name}"), "--management", socket, "--workload", LEDGER, *flags]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.argv)
        wait_until_listening(self.process, self.socket)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, op: str, **fields: object) -> management.Message:
        return management.call(self.socket, op, timeout_s=120, **fields)


class Loopback:
    """Starts programs on a loopback address of their own, so that the default port is free."""

    def __init__(self, directory: Path) -> None:
        self.host = "127." + ".".join(str(random.randint(1, 254)) for _ in range(3))
        self._directory = directory
        self.programs: list[Program] = []

    def _start(self, name: str, *flags: str) -> Program:
        self.programs.append(Program(name, self._directory / f"{len(self.programs)}.sock", *flags))
        return self.programs[-1]

    def server(self, *flags: str) -> Program:
        return self._start("netsilo", "--listen", self.host, *flags)

    def load(self, *flags: str) -> Program:
        return self._start("txtriage-load", "--server", self.host, *flags)


@pytest.fixture
def loopback(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Loopback]:
    started = Loopback(tmp_path_factory.mktemp("client"))
    yield started
    for program in started.programs:
        program.kill()
