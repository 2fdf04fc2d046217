"""Mininet's prompt, on an emulation that is up. It runs as root, in that one's PID namespace.

`python -m txtriage_mininet.prompt NETWORK_FILE AS_USER...`
"""

import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mininet.cli import CLI
from mininet.log import error, output, setLogLevel
from mininet.node import Node

from txtriage_base.errors import TxtriageError
from txtriage_mininet.attached import AttachedNetwork
from txtriage_mininet.entering import read_network
from txtriage_mininet.names import SWITCH


class Prompt(CLI):  # type: ignore[misc]
    identchars = CLI.identchars + ".-"  # As in the names of hosts.

    def __init__(self, network: AttachedNetwork, as_user: Sequence[str]) -> None:
        self._as_user = as_user
        super().__init__(network)

    def onecmd(self, line: str) -> object:
        try:
            return super().onecmd(line)
        except TxtriageError as cause:
            return error(f"*** {cause}\n")
        except Exception as cause:  # Some of Mininet's commands do not check their arguments.
            return error(f"*** `{line}` failed: {cause!r}\n")

    def do_switch(self, line: str) -> None:
        """Run a command on the switch.
        Usage: switch cmd args"""
        self.default(f"{SWITCH} {line}")

    def do_sh(self, line: str) -> None:
        """Run a shell command outside the network.
        Usage: sh cmd args"""
        subprocess.run([*self._as_user, "sh", "-c", line])

    def waitForNode(self, node: Node) -> None:  # noqa: N802
        """A script's next lines are for the prompt, and not input to the command."""
        if self.isatty():
            super().waitForNode(node)
        while node.waiting:
            output(node.monitor())


def main() -> None:
    path, *as_user = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Or the shells inherit SIG_IGN.
    setLogLevel("output")
    network = AttachedNetwork(read_network(Path(path)), as_user)
    try:
        with suppress(KeyboardInterrupt):
            Prompt(network, as_user)
    finally:
        network.detach()


if __name__ == "__main__":
    main()
