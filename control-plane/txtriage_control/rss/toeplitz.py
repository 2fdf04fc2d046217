"""The Toeplitz hash, and the receive queue that it picks through an indirection table."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address

# The dynamic range, which holds neither our ports nor RoCE's.
SOURCE_PORTS = range(49152, 65536)


def toeplitz(key: bytes, data: bytes) -> int:
    """For each set bit of the data, XOR in the 32 bits of the key that start at the same place."""
    data_bits = 8 * len(data)
    window = int.from_bytes(key[: len(data) + 4])
    bits = int.from_bytes(data)
    result = 0
    for place in range(data_bits):
        if bits >> place & 1:
            result ^= window >> (place + 1)
    return result & 0xFFFFFFFF


@dataclass(frozen=True)
class Flow:
    """What is fixed of a packet's addresses, when only its source port is ours to choose."""

    source: IPv4Address
    destination: IPv4Address
    destination_port: int

    def hash_input(self, source_port: int) -> bytes:
        ports = source_port.to_bytes(2) + self.destination_port.to_bytes(2)
        return self.source.packed + self.destination.packed + ports


@dataclass(frozen=True)
class Rss:
    """A NIC's settings. The table's length is a power of two."""

    key: bytes
    table: tuple[int, ...]

    def queue_of(self, flow: Flow, source_port: int) -> int:
        return self.table[toeplitz(self.key, flow.hash_input(source_port)) % len(self.table)]

    def source_ports(self, flow: Flow, queues: Iterable[int]) -> dict[int, int]:
        """The lowest source port for each of `queues` that any port leads to."""
        missing = set(queues) & set(self.table)
        found = {}
        for port in SOURCE_PORTS:
            if not missing:
                break
            if (queue := self.queue_of(flow, port)) in missing:
                missing.remove(queue)
                found[queue] = port
        return dict(sorted(found.items()))
