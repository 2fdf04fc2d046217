"""The native switch (runtime/exports.cc), whose packet thread runs without Python."""

import ctypes
import socket
from collections.abc import Sequence
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from txtriage_base.errors import InputError
from txtriage_base.installed import installed

# A value and a mask for each key field. A range adds how far it extends above the value.
Key = tuple[tuple[int, int] | tuple[int, int, int], ...]

# Packets and bytes.
Count = tuple[int, int]

# A port and an instance for each copy.
Replicas = Sequence[tuple[int, int]]

# The members of SwitchTotals and PortTotals in runtime/switch.h.
_TOTALS = (
    "pipeline_ns",
    "busy_ns",
    "no_program_drops",
    "no_port_drops",
    "recirculation_drops",
    "captured",
    "not_captured",
)
_PORT_FRAMES = ("received", "sent", "receive_drops", "send_drops")
_PORT_TOTALS = (*_PORT_FRAMES, "thread_busy_ns")

_EMIT = ctypes.CFUNCTYPE(None, c_uint32, c_void_p, c_size_t)

_TABLE_ENTRY = [c_char_p, c_void_p, c_size_t, c_uint32]

# The parameters of each function, after the switch itself.
_PARAMETERS: dict[str, list[Any]] = {
    "start": [c_int],
    "stop": [],
    "wait": [],
    "attach_interface": [c_uint32, c_char_p, c_void_p, c_size_t],
    "attach_library": [c_uint32, c_char_p, c_char_p, c_int],
    "attach_socket": [c_uint32, c_int],
    "load": [c_char_p],
    "write_entry": [*_TABLE_ENTRY, c_char_p, c_void_p, c_size_t, c_void_p, c_void_p],
    "access_direct_counters": [c_char_p, c_bool, c_void_p, c_size_t, c_void_p, c_void_p, c_size_t],
    "write_direct_meter": [*_TABLE_ENTRY, c_void_p],
    "write_meter": [c_char_p, c_size_t, c_size_t, c_void_p],
    "write_replicas": [c_bool, c_uint32, c_void_p, c_size_t],
    "access_counter": [c_char_p, c_bool, c_size_t, c_void_p, c_size_t],
    "capture": [c_char_p, c_uint64],
    "simulate": [c_uint32, c_void_p, c_size_t, _EMIT],
    "set_time": [c_void_p],
    "totals": [c_void_p, c_void_p, c_void_p, c_size_t],
}


class _Frame(ctypes.Structure):
    _fields_ = (("data", c_char_p), ("bytes", c_size_t))


@dataclass(frozen=True)
class Call:
    """An action, with its arguments in the order of the P4 source."""

    action: str
    arguments: tuple[int, ...] = ()


class Rates(NamedTuple):
    """MeterRates in pipeline/metering.h, under P4Runtime's names."""

    cir: int
    cburst: int
    pir: int
    pburst: int


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed("lib/libtxtriage_switch.so")))
    library.txtriage_switch_built_in_digest.restype = c_char_p
    for name, parameters in _PARAMETERS.items():
        function = getattr(library, f"txtriage_switch_{name}")
        function.argtypes, function.restype = [c_void_p, *parameters], c_char_p
    return library


def built_in_digest() -> str:
    """The SHA-256 of the program that was translated when the package was built."""
    return str(_library().txtriage_switch_built_in_digest().decode())


def _call(name: str, *arguments: object) -> None:
    if error := getattr(_library(), f"txtriage_switch_{name}")(*arguments):
        raise InputError(f"{error.decode(errors='replace').rstrip('.')}.")


def _array(item: Any, values: Sequence[object]) -> Any:
    return (item * len(values))(*values)


def _words(values: Sequence[int] | None) -> Any:
    return None if values is None else _array(c_uint64, values)


def _matches(*keys: Key) -> Any:
    return _words([part for field in chain(*keys) for part in (*field, 0)[:3]])


class NativeSwitch:
    """A running packet thread. What it refuses raises InputError."""

    def __init__(self, cpu: int | None = None) -> None:
        self._switch = c_void_p()
        self._ports: dict[int, str] = {}
        _call("start", byref(self._switch), -1 if cpu is None else cpu)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _call("stop", self._switch)

    def attach_interface(self, port: int, interface: str, cpus: Sequence[int] = ()) -> None:
        """With `cpus`, a thread on each of them shares in the sending."""
        senders = (_array(c_int, cpus), len(cpus))
        _call("attach_interface", self._switch, port, interface.encode(), *senders)
        self._ports[port] = interface

    def attach_library(self, port: int, library: Path, config: str, cpu: int | None = None) -> None:
        """With `cpu`, the library has a thread of its own there."""
        opened = (bytes(library.absolute()), config.encode())
        _call("attach_library", self._switch, port, *opened, -1 if cpu is None else cpu)
        self._ports[port] = library.name

    def attach_socket(self, port: int, name: str) -> socket.socket:
        """Return a socket on which each datagram is a frame to or from the port."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        _call("attach_socket", self._switch, port, theirs.detach())
        self._ports[port] = name
        return ours

    def load(self, library: Path | None) -> None:
        """Start afresh with a compiled program, or with the built-in one."""
        _call("load", self._switch, library and bytes(library))

    def write_entry(
        self,
        table: str,
        key: Key,
        priority: int,
        call: Call | None,
        *,
        count: Count | None = None,
        rates: Rates | None = None,
    ) -> None:
        """Queue a write. An empty key names the default entry, and no call erases the entry.

        Without `count` a direct counter stays as it is. Without `rates` a meter marks all green.
        """
        call = call or Call("")
        entry = (table.encode(), _matches(key), len(key), priority)
        action = (call.action.encode(), _words(call.arguments), len(call.arguments))
        _call("write_entry", self._switch, *entry, *action, _words(count), _words(rates))

    def write_direct_meter(self, table: str, key: Key, priority: int, rates: Rates | None) -> None:
        """Queue a write of an entry's meter."""
        entry = (table.encode(), _matches(key), len(key), priority)
        _call("write_direct_meter", self._switch, *entry, _words(rates))

    def write_meter(self, name: str, cells: range, rates: Rates | None) -> None:
        """Queue a write of an indexed meter."""
        _call("write_meter", self._switch, name.encode(), cells.start, len(cells), _words(rates))

    def write_replicas(self, is_clone_session: bool, group: int, replicas: Replicas) -> None:
        """Queue a write of a multicast group or clone session."""
        pairs = _array(c_uint32, [*chain(*replicas)])
        _call("write_replicas", self._switch, is_clone_session, group, pairs, len(replicas))

    def wait(self) -> None:
        """Return when packets see all queued writes."""
        _call("wait", self._switch)

    def read_counter(self, name: str, cells: range) -> list[tuple[int, int]]:
        """Return the packets and bytes of each cell."""
        counts = (c_uint64 * (2 * len(cells)))()
        _call("access_counter", self._switch, name.encode(), False, cells.start, counts, len(cells))
        return list(zip(counts[::2], counts[1::2], strict=True))

    def write_counter(self, name: str, cells: range, packets: int, byte_count: int) -> None:
        counts = _array(c_uint64, [packets, byte_count] * len(cells))
        _call("access_counter", self._switch, name.encode(), True, cells.start, counts, len(cells))

    def read_direct_counters(self, table: str, entries: Sequence[tuple[Key, int]]) -> list[Count]:
        """Return the count of each entry, which is named by its key and priority."""
        counts = _words([0, 0] * len(entries))
        if entries:
            self._access_direct_counters(table, False, entries, counts)
        return list(zip(counts[::2], counts[1::2], strict=True))

    def write_direct_counter(self, table: str, key: Key, priority: int, count: Count) -> None:
        self._access_direct_counters(table, True, [(key, priority)], _words(count))

    def _access_direct_counters(
        self, table: str, write: bool, entries: Sequence[tuple[Key, int]], counts: Any
    ) -> None:
        keys, priorities = zip(*entries, strict=True)
        named = (table.encode(), write, _matches(*keys), len(keys[0]), _array(c_uint32, priorities))
        _call("access_direct_counters", self._switch, *named, counts, len(entries))

    def set_time(self, now_us: int | None) -> None:
        """Have the clock of timestamps and meters stand at `now_us`, or with None run again."""
        _call("set_time", self._switch, None if now_us is None else _words([now_us]))

    def capture(self, path: Path | None, max_bytes: int = 0) -> None:
        """Capture all ports to a new pcapng file, or stop."""
        _call("capture", self._switch, path and bytes(path), max_bytes)

    def simulate(self, port: int, frames: Sequence[bytes]) -> list[tuple[int, bytes]]:
        """Run frames as if they had come by `port`, and return what leaves without sending it."""
        out: list[tuple[int, bytes]] = []
        emit = _EMIT(lambda to, data, length: out.append((to, ctypes.string_at(data, length))))
        burst = _array(_Frame, [_Frame(frame, len(frame)) for frame in frames])
        _call("simulate", self._switch, port, burst, len(frames), emit)
        return out

    def status(self) -> dict[str, Any]:
        """Totals since the start."""
        totals = (c_uint64 * len(_TOTALS))()
        by_port = (c_uint64 * len(_PORT_TOTALS) * len(self._ports))()
        numbers = _array(c_uint32, [*self._ports])
        _call("totals", self._switch, totals, numbers, by_port, len(numbers))
        ports: list[dict[str, Any]] = [
            {"port": port, "name": name, **dict(zip(_PORT_TOTALS, counts, strict=True))}
            for (port, name), counts in zip(self._ports.items(), by_port, strict=True)
        ]
        status: dict[str, Any] = dict(zip(_TOTALS, totals, strict=True))
        status |= {name: sum(port[name] for port in ports) for name in _PORT_FRAMES}
        drops = sum(count for name, count in status.items() if name.endswith("_drops"))
        return status | {"packets": status["received"], "drops": drops, "ports": ports}
