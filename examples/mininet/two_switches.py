"""One's own topology: a rack with the server, and a second rack behind a slower link.

    server --- s1 ---------- s2 --- h2
        h1 ----'  100 Mbit/s  '---- h3

s1 triages for all three clients, because the server is cabled to it. s2 only forwards.

    sudo .venv/bin/mn --custom examples/mininet/two_switches.py --topo racks \
        --switch txtriage --controller none
"""

from mininet.link import TCLink
from mininet.topo import Topo

from txtriage_mininet.custom import cleanup, switches

__all__ = ["cleanup", "switches", "topos"]


class Racks(Topo):
    def build(self, uplink_mbit: float = 100) -> None:
        near, far = self.addSwitch("s1"), self.addSwitch("s2")
        for host, switch in {"server": near, "h1": near, "h2": far, "h3": far}.items():
            self.addLink(self.addHost(host), switch)
        self.addLink(near, far, cls=TCLink, bw=uplink_mbit, use_tbf=True, latency_ms=50)


topos = {"racks": Racks}
