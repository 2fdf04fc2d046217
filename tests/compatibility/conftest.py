import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from rig.waiting import wait_until_listening
from txtriage_base.installed import installed

LEDGER = '{"name": "ledger", "accounts": 64}'


@pytest.fixture
def serve(tmp_path_factory):
    """Runs a netsilo on a free port for a block, gives the port and its socket, and kills it."""

    @contextmanager
    def serving(*flags, workload=LEDGER):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        path = tmp_path_factory.mktemp("old") / "s"
        argv = ["--workload", workload, "--port", str(port), "--management", path, *flags]
        with ExitStack() as cleanup:
            server = cleanup.enter_context(subprocess.Popen([installed("bin/netsilo"), *argv]))
            cleanup.callback(server.kill)
            wait_until_listening(server, path)
            yield port, path

    return serving
