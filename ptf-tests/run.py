"""Runs the PTF suite on a software switch, in a network namespace that ends with this process."""

import argparse
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rig.hosts import HOSTS
from txtriage_base.errors import TxtriageError
from txtriage_base.installed import installed
from txtriage_base.management import is_listening
from txtriage_testbed.programs import CPU_PORT, find_bmv2

HERE = Path(__file__).resolve().parent
START_TIMEOUT_S = 60
PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def make_links() -> None:
    Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
    for host in HOSTS:
        ends = (f"switch{host.port}", f"host{host.port}")
        subprocess.run(["ip", "link", "add", ends[0], "type", "veth", "peer", ends[1]], check=True)
        for end in ends:
            subprocess.run(["ip", "link", "set", end, "mtu", "9000", "up"], check=True)


def start_switch(target: str, socket: Path) -> subprocess.Popen[bytes]:
    program = [find_bmv2()] if target == "bmv2" else [sys.executable, "-m", "txtriage_fastswitch"]
    ports = [word for host in HOSTS for word in ("-i", f"{host.port}@switch{host.port}")]
    grpc = ["--grpc-server-addr", f"unix:{socket}", "--cpu-port", str(CPU_PORT)]
    command = [*program, *ports, "--no-p4", "--device-id", "1", "--", *grpc]
    switch = subprocess.Popen(command, preexec_fn=die_with_parent)
    deadline = time.monotonic() + START_TIMEOUT_S
    while not is_listening(socket):
        if switch.poll() is not None or time.monotonic() > deadline:
            raise TxtriageError(f"The switch did not start: {' '.join(command)}")
        time.sleep(0.05)
    return switch


def run_ptf(parameters: dict[str, str], interfaces: dict[int, str], cases: list[str]) -> int:
    with tempfile.TemporaryDirectory() as logs:
        command = [
            *(sys.executable, str(Path(sys.executable).with_name("ptf"))),
            *("--test-dir", str(HERE / "cases"), "--pypath", str(HERE)),
            *("--log-file", f"{logs}/ptf.log", "--quiet", "--socket-recv-size", "10000"),
            *("--test-params", ";".join(f"{key}={value!r}" for key, value in parameters.items())),
            *(f"--interface={port}@{name}" for port, name in interfaces.items()),
            *cases,
        ]
        return subprocess.run(command, preexec_fn=die_with_parent, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=("embedded", "bmv2"))
    parser.add_argument("cases", nargs="*", help="modules or classes in cases/ (default: all)")
    parser.add_argument("--program", type=Path, help="a folder of p4c's output (default: ours)")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()

    if not options.isolated:
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        unshare = ["unshare", "--net", "--mount", *as_root]
        os.execvp(unshare[0], [*unshare, *sys.orig_argv, "--isolated"])

    program = options.program or installed("p4/v1model")
    make_links()
    if options.target == "bmv2":  # It reads its ports' state there.
        subprocess.run(["mount", "--types", "sysfs", "sysfs", "/sys"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "p4runtime.sock")
        switch = start_switch(options.target, socket)
        try:
            return run_ptf(
                {"target": options.target, "address": f"unix:{socket}", "program": str(program)},
                {host.port: f"host{host.port}" for host in HOSTS},
                options.cases,
            )
        finally:
            switch.kill()
            switch.wait()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TxtriageError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
