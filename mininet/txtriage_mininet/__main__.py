"""Builds the network, as root, and then serves as its agent.

This is process 1 of a PID namespace. However it ends, the kernel kills every other process in
there, and the network namespaces and links go with them.
"""

import json
import sys
from pathlib import Path

from txtriage_base.errors import TxtriageError
from txtriage_mininet.topology import Network, Star
from txtriage_testbed import agent


def main() -> None:
    plan = json.loads(sys.argv[1])
    try:
        network = Network(Star(plan["hosts"]), plan["mtu"])
    except TxtriageError as error:
        sys.exit(str(error))
    entrances = {name: ["mnexec", "-a", str(node.pid)] for name, node in network.items()}
    agent.serve(Path(plan["directory"]), {"entrances": entrances})


main()
