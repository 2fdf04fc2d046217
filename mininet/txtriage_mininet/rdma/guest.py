"""A QEMU guest that stands in for the server's host, where this kernel has no Soft-RoCE.

The guest sees this machine's files, read-only, and runs an agent as any host does. QEMU is a
process of the emulation, in the server's network namespace, so its tap device and its forwarded
port are out of everyone else's reach.
"""

import select
import shlex
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from txtriage_base.errors import TxtriageError
from txtriage_mininet.emulation import kept_variables
from txtriage_mininet.names import HOST_INTERFACE
from txtriage_mininet.privilege import root_path
from txtriage_mininet.rdma.kernel import pack_initrd
from txtriage_mininet.rdma.soft_roce import become_server
from txtriage_testbed.node import Machine, Node
from txtriage_testbed.programs import Program, socket_on
from txtriage_testbed.testbed import Testbed

QEMU = "qemu-system-x86_64"
GUEST = "guest"
BOOT_SECONDS = 400
MEMORY_MB = 2048
KERNEL_FLAGS = "console=ttyS0 quiet panic=-1 mitigations=off nosoftlockup no_timer_check"
GUEST_DIRECTORY = "/run/txtriage"

# The server's management socket crosses over on a second interface, which QEMU itself answers.
BACK_NETWORK = "192.0.2.0/24"
BACK_ADDRESS = "192.0.2.15"
BACK_PORT = 7000


@contextmanager
def booted(testbed: Testbed, kernel: Path, tap: str, address: str) -> Iterator[Node]:
    """Boot a guest behind a tap device of the server's node. `address` has its prefix length."""
    outside, deployment = testbed.server_node, testbed.deployment
    initrd = testbed.directory / "initrd"
    pack_initrd(kernel, _agent_command(), initrd)
    argv = _qemu(kernel / "vmlinuz", initrd, tap, socket_on(outside, GUEST))
    testbed.launch(Program(GUEST, outside, argv))

    def explain_loss() -> str:
        return f"The guest stopped answering. Its console:\n{testbed.log(GUEST)}"

    with closing(Machine("The guest", _await_agent(testbed), explain_loss)) as machine:
        inside = Node(outside.name, machine, HOST_INTERFACE, environment=_environment())
        _forward_management(testbed, inside, outside)
        become_server(inside, deployment, address)
        yield inside


def _environment() -> dict[str, str]:
    return {"PATH": root_path(), **kept_variables()}


def _agent_command() -> str:
    variables = [f"{name}={value}" for name, value in _environment().items()]
    agent = [sys.executable, "-Bm", "txtriage_testbed.agent", GUEST_DIRECTORY]
    return (
        f"/bin/mkdir {GUEST_DIRECTORY} && exec {shlex.join(['/usr/bin/env', *variables, *agent])}"
    )


def _qemu(vmlinuz: Path, initrd: Path, tap: str, agent_socket: str) -> list[str]:
    forward = f"tcp:127.0.0.1:{BACK_PORT}-{BACK_ADDRESS}:{BACK_PORT}"
    return [
        *(QEMU, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        # Nehalem is the oldest model with x86-64-v2, and so the cheapest to emulate. Since it
        # has no AES instructions, it is also what tests sealing without them.
        *("-accel", "tcg", "-cpu", "Nehalem", "-m", str(MEMORY_MB), "-serial", "file:/dev/stdout"),
        *("-kernel", str(vmlinuz.absolute()), "-initrd", str(initrd)),
        *("-append", f"{KERNEL_FLAGS} ipv6.disable_ipv6=1"),
        *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
        *("-netdev", f"tap,id=front,ifname={tap},script=no,downscript=no,vnet_hdr=off"),
        *("-device", "virtio-net-pci,netdev=front,romfile=,rx_queue_size=1024"),
        *("-netdev", f"user,id=back,net={BACK_NETWORK},ipv6=off,restrict=on,hostfwd={forward}"),
        *("-device", "virtio-net-pci,netdev=back,romfile="),
        *("-chardev", f"socket,id=agent,path={agent_socket},server=on,wait=on"),
        *("-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent,nr=1"),
    ]


def _await_agent(testbed: Testbed) -> socket.socket:
    """Return the agent's channel once it has something to say."""
    channel = socket.socket(socket.AF_UNIX)
    deadline = time.monotonic() + BOOT_SECONDS
    connected = False
    while time.monotonic() < deadline:
        testbed.check()
        connected = connected or channel.connect_ex(str(testbed.socket(GUEST))) == 0
        if select.select([channel] if connected else [], [], [], 0.2)[0]:
            return channel
    channel.close()
    raise TxtriageError(
        f"The guest did not boot in {BOOT_SECONDS} s. Its console:\n{testbed.log(GUEST)}"
    )


def _forward_management(testbed: Testbed, inside: Node, outside: Node) -> None:
    inside.run("ip", "address", "add", f"{BACK_ADDRESS}/24", "dev", "eth1")
    inside.run("ip", "link", "set", "eth1", "up")
    inward = [f"UNIX-LISTEN:{socket_on(outside, 'server')},fork", f"TCP:127.0.0.1:{BACK_PORT}"]
    onward = [
        f"TCP-LISTEN:{BACK_PORT},bind={BACK_ADDRESS},fork",
        f"UNIX-CONNECT:{socket_on(inside, 'server')}",
    ]
    testbed.launch(Program("socat-outside", outside, ["socat", *inward]))
    testbed.launch(Program("socat-inside", inside, ["socat", *onward]))
