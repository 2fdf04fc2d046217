"""The real BMv2 on veth links, in the network namespace of this process."""

import queue
import select
import socket
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import psutil
from finsy.proto import p4r, p4r_grpc
from ptf import afpacket

from rig.hosts import HOSTS
from rig.launching import DEVICE_ID, start_switch
from txtriage_base.errors import TxtriageError
from txtriage_control.targets.bmv2 import BMV2

TIMEOUT_S = 30
ETH_P_ALL = 3
SOL_PACKET, PACKET_IGNORE_OUTGOING = 263, 23
MAX_FRAME_BYTES = 10_000

_PRIMARY = {"device_id": DEVICE_ID, "election_id": {"low": 1}}


@contextmanager
def running_bmv2(program):
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "p4runtime.sock")
        process = start_switch(BMV2, path)
        stack.callback(process.wait)
        stack.callback(process.kill)
        stub = p4r_grpc.P4RuntimeStub(stack.enter_context(grpc.insecure_channel(f"unix:{path}")))

        requests = queue.SimpleQueue()
        requests.put(p4r.StreamMessageRequest(arbitration=_PRIMARY))
        stack.callback(requests.put, None)
        stream = stub.StreamChannel(iter(requests.get, None))
        next(stream)
        stub.SetForwardingPipelineConfig(
            p4r.SetForwardingPipelineConfigRequest(
                **_PRIMARY, action="VERIFY_AND_COMMIT", config=program.config()
            )
        )
        links = {host.port: stack.enter_context(_open_link(f"host{host.port}")) for host in HOSTS}
        yield Bmv2(process.pid, stub, links)


def _open_link(interface):
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    link.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    afpacket.enable_auxdata(link)  # For the VLAN tags that the kernel strips.
    link.bind((interface, ETH_P_ALL))
    return link


class Bmv2:
    def __init__(self, pid, stub, links):
        self._process = psutil.Process(pid)
        self._stub = stub
        self._links = links
        self._ports = {link: port for port, link in links.items()}

    def write(self, request):
        self._stub.Write(p4r.WriteRequest(**_PRIMARY, updates=request.updates))

    def read(self, wanted):
        replies = self._stub.Read(p4r.ReadRequest(device_id=DEVICE_ID, entities=[wanted]))
        return [entity for reply in replies for entity in reply.entities]

    def send(self, port, frame):
        self._links[port].send(frame)

    def receive(self):
        """The next frame on any link, and its port."""
        deadline = time.monotonic() + TIMEOUT_S
        while time.monotonic() < deadline:
            for link in select.select(self._ports, [], [], 1)[0]:
                return self._ports[link], afpacket.recv(link, MAX_FRAME_BYTES)
        raise TxtriageError(f"BMv2 sent nothing for {TIMEOUT_S} s.")

    def cpu_ns(self):
        """Its threads' time outside the kernel, which leaves out its ports' system calls."""
        return int(self._process.cpu_times().user * 1e9)
