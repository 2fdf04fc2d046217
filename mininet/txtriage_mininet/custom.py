"""What `mn --custom` needs to know. mn takes every name here for its own.

sudo .venv/bin/mn --custom custom.py --switch txtriage --controller none --topo txtriage,3
"""

import os
import sys
from pathlib import Path

from mininet.topo import Topo

from txtriage_mininet.triage_switch import TriageSwitch

__all__ = ["cleanup", "switches", "topos"]


class ServerAndClients(Topo):  # type: ignore[misc]
    """`server`, and `h1` to `hN`, around one switch."""

    def build(self, clients: int = 2) -> None:
        switch = self.addSwitch("s1")
        names = ["server", *(f"h{number}" for number in range(1, clients + 1))]
        for number, name in enumerate(names, 1):
            self.addLink(self.addHost(name, ip=f"10.0.0.{number}/24"), switch)


def cleanup() -> None:
    """mn's own, which it calls after an error, kills processes by name and deletes files in /tmp.

    These switches and their hosts end with this process, however that ends.
    """
    os._exit(1)


switches = {"txtriage": TriageSwitch}
topos = {"txtriage": ServerAndClients}

# sudo has dropped the virtual environment from PATH, and `sh txtriage status` needs it.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
