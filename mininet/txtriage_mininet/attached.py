"""Mininet's objects for a network that exists already. Making them changes nothing in it."""

import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from mininet.log import output

from mininet import link, node
from txtriage_base.errors import TxtriageError
from txtriage_mininet.names import SWITCH, TICKER, switch_interface
from txtriage_mininet.topology import ContainedMininet, OwnAddress
from txtriage_testbed.agent import give_to_owner


class Attached(node.Node):  # type: ignore[misc]
    """A new shell in a node's namespaces. `enter` is the command prefix that leads there."""

    def __init__(self, name: str, enter: Sequence[str], **params: Any) -> None:
        self._enter = enter
        super().__init__(name, **params | {"inNamespace": False})

    def popen(self, *args: Any, **options: Any) -> Any:
        return super().popen(*args, **{"mncmd": ["mnexec", "-d"]} | options)

    def _popen(self, cmd: list[str], **params: Any) -> Any:
        give_to_owner(self.slave)  # Or the shell cannot take its terminal, and misses Ctrl-C.
        return super()._popen([*self._enter, *cmd], **params)


class Host(Attached, node.Host):  # type: ignore[misc]
    pass


class Switch(Attached, node.Switch):  # type: ignore[misc]
    def defaultIntf(self) -> OwnAddress:  # noqa: N802
        return OwnAddress(self.params["ip"])

    def dpctl(self, *_: str) -> str:
        return "This is no OpenFlow switch. Try `sh txtriage status`.\n"


class ExistingLink(link.Link):  # type: ignore[misc]
    @classmethod
    def makeIntfPair(cls, *_: Any, **__: Any) -> None:  # noqa: N802
        pass


class AttachedNetwork(ContainedMininet):
    """`description` is that of `read_network`. Commands run behind the prefix `as_user`."""

    def __init__(self, description: Mapping[str, Any], as_user: Sequence[str]) -> None:
        super().__init__(host=Host, switch=Switch, link=ExistingLink, controller=None)
        enter = {name: [*way, *as_user] for name, way in description["entrances"].items()}
        self.addSwitch(SWITCH, enter=enter[SWITCH], dpid="1", ip=description["switch_ip"])
        for cable in description["cables"]:
            name, port = cable["name"], cable["port"]
            if name == TICKER:  # It has no address, so `pingall` must not take it for a host.
                self.addController(name, Attached, enter=enter[name])
            else:
                self.addHost(name, enter=enter[name])
            ends = {"intfName1": cable["interface"], "intfName2": switch_interface(port)}
            added = self.addLink(name, SWITCH, port2=port, up=None, **ends)
            added.intf1.updateAddr()
            added.intf2.updateAddr()
        self.built = True

    def detach(self) -> None:
        """End the shells, and the jobs that they have in the background."""
        for one in self.values():
            one.terminate()

    def iperf(
        self,
        hosts: Sequence[Host] | None = None,
        l4Type: str = "TCP",  # noqa: N803
        udpBw: str = "10M",  # noqa: N803
        seconds: float = 5,
        port: int = 5001,
    ) -> list[str]:
        """Return the receiver's rate and the sender's. Mininet's own kills every iperf."""
        client, server = hosts or (self.hosts[0], self.hosts[-1])
        if not client.cmd("command -v iperf"):
            raise TxtriageError("This needs iperf. Run `sudo apt-get install iperf`.")
        output(f"*** Iperf: testing {l4Type} bandwidth between {client} and {server}\n")
        iperf = ["iperf", "-p", str(port), *(["-u"] if l4Type == "UDP" else [])]
        rate = ["-b", udpBw] if l4Type == "UDP" else []
        with server.popen([*iperf, "-s"], stderr=subprocess.STDOUT) as listener:
            try:
                _read_until(listener, b"listening")
                sent, errors, _ = client.pexec([*iperf, *rate, f"-t{seconds}", "-c", server.IP()])
                if "/sec" not in sent or "did not receive ack" in sent + errors:
                    raise TxtriageError(f"{client} did not reach {server}. {errors.strip()}")
                rates = [self._parseIperf(_read_until(listener, b"/sec")), self._parseIperf(sent)]
            finally:
                listener.kill()
        output(f"*** Results: {rates}\n")
        return rates


def _read_until(process: subprocess.Popen[bytes], word: bytes) -> str:
    line = b""
    for line in process.stdout or ():
        if word in line:
            return line.decode()
    raise TxtriageError(f"iperf ended: {line.decode().strip()}")
