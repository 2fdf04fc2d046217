"""A bad cable: relays frames between two interfaces, and loses, repeats and delays RoCE's.

`python -m txtriage_mininet.rdma.cable SWITCH_SIDE SERVER_SIDE SOCKET` takes these requests:

- `faults` {"loss", "repeat", "delay": shares; "max_delay_s"; "on": [kind, ...]; "seed"}
- `counts` -> {kind: {"seen", "lost", "repeated", "delayed"}}, since `faults` was last called
- `inject` {"frame": hex}: deliver a frame to the server, as if the switch had sent it
- `record` {"most": N} -> {"frames": [hex, ...]}: hand over the RoCE frames kept, and keep N more

The kinds are `write` and `send` towards the server, and `response` from it.
"""

import asyncio
import socket
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from txtriage_base import management
from txtriage_base.management import Message
from txtriage_base.protocol import ROCE_PORT

KINDS = ("write", "send", "response")
EVENTS = ("seen", "lost", "repeated", "delayed")

EVERY_ETHERTYPE = 3
SO_RCVBUFFORCE = 33
BUFFER_BYTES = 8 << 20

# Offsets in a frame whose IPv4 header has no options.
ETHERTYPE, PROTOCOL, DESTINATION_PORT, OPCODE = slice(12, 14), slice(23, 24), slice(36, 38), 42
ROCE = (b"\x08\x00", b"\x11", ROCE_PORT.to_bytes(2))
OPCODE_WRITE_ONLY = 0x2A


@dataclass(frozen=True)
class Faults:
    """A repeated frame's second copy is always delayed."""

    loss: float = 0
    repeat: float = 0
    delay: float = 0
    max_delay_s: float = 0.1
    on: tuple[str, ...] = KINDS
    seed: int = 1


class Cable:
    def __init__(self, switch_side: str, server_side: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._switch, self._server = _open(switch_side), _open(server_side)
        self._faults = Faults()
        self._random = Random()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._kept: list[str] = []
        self._most_kept = 0
        self._loop.add_reader(self._switch, self._relay, self._switch, self._server)
        self._loop.add_reader(self._server, self._relay, self._server, self._switch)

    async def faults(self, request: Message) -> Message:
        self._faults = Faults(**request)
        self._random.seed(self._faults.seed)
        self._counts.clear()
        return {}

    async def counts(self, _: Message) -> Message:
        return {kind: {event: self._counts[kind, event] for event in EVENTS} for kind in KINDS}

    async def inject(self, request: Message) -> Message:
        self._server.send(bytes.fromhex(request["frame"]))
        return {}

    async def record(self, request: Message) -> Message:
        frames, self._kept, self._most_kept = self._kept, [], request["most"]
        return {"frames": frames}

    def _relay(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):  # Nothing more to read, or the link went down.
            while True:
                frame, (_, _, packet_type, *_) = source.recvfrom(65536)
                if packet_type != socket.PACKET_OUTGOING:
                    self._carry(frame, sink)

    def _carry(self, frame: bytes, sink: socket.socket) -> None:
        if (frame[ETHERTYPE], frame[PROTOCOL], frame[DESTINATION_PORT]) != ROCE:
            return _send(sink, frame)
        inbound = "write" if frame[OPCODE] == OPCODE_WRITE_ONLY else "send"
        kind = inbound if sink is self._server else "response"
        self._counts[kind, "seen"] += 1
        if len(self._kept) < self._most_kept:
            self._kept.append(frame.hex())
        if self._strikes(kind, "repeated", self._faults.repeat):
            self._send_later(sink, frame)
        if self._strikes(kind, "lost", self._faults.loss):
            return None
        delayed = self._strikes(kind, "delayed", self._faults.delay)
        return (self._send_later if delayed else _send)(sink, frame)

    def _strikes(self, kind: str, event: str, share: float) -> bool:
        strikes = kind in self._faults.on and self._random.random() < share
        self._counts[kind, event] += strikes
        return strikes

    def _send_later(self, sink: socket.socket, frame: bytes) -> None:
        self._loop.call_later(self._random.uniform(0, self._faults.max_delay_s), _send, sink, frame)


def _open(interface: str) -> socket.socket:
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    end.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
    end.bind((interface, EVERY_ETHERTYPE))
    return end


def _send(sink: socket.socket, frame: bytes) -> None:
    with suppress(OSError):  # The far end is full or not up yet.
        sink.send(frame)


async def _serve(switch_side: str, server_side: str, path: str) -> None:
    cable = Cable(switch_side, server_side)
    handlers = {name: getattr(cable, name) for name in ("faults", "counts", "inject", "record")}
    async with management.serve(Path(path), handlers):
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
