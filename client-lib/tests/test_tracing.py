import os
import re
import subprocess
import sys

CALLS = """
import struct, sys, txtriage
with txtriage.connect(sys.argv[1], min_retry=20) as client:
    client.call("post", struct.pack("<QIi", int(sys.argv[2]), 1, 1))
"""


def call(loopback, number, trace):
    argv = [sys.executable, "-c", CALLS, loopback.host, str(number)]
    environment = os.environ | {"TXTRIAGE_TRACE": trace}
    return subprocess.run(argv, env=environment, capture_output=True, text=True, check=True).stderr


def test_a_trace_follows_one_call_through_client_and_server(loopback, capfd):
    server = loopback.server()
    assert call(loopback, 1, "0") == ""
    assert " call " not in capfd.readouterr().err

    server.ask("configure", trace=True)
    lines = sorted((call(loopback, 2, "1") + capfd.readouterr().err).splitlines())
    name = re.search(r"call \d+/\d+", "".join(lines)).group()
    steps = [re.sub(r"\S+ (\w+ \w+) \S+", r"\1", line, count=1) for line in lines if name in line]
    assert steps == [
        f"client to request: {name} procedure 0, 16 bytes",
        f"server from request: {name} procedure 0, 16 bytes",
        f"server to result: {name} committed, 16 bytes",
        f"client from result: {name} committed, 16 bytes",
    ]
