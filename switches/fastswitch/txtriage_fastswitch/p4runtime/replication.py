"""Multicast groups and clone sessions."""

from collections.abc import Iterator, Sequence

from finsy.proto import p4r

from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime.status import (
    check_presence,
    decode,
    invalid,
    unimplemented,
)

PORT_BITS = 9
INSTANCE_BITS = 16

# The ids that BMv2 takes.
MAX_GROUP = 2**15 - 1
MAX_SESSION = 2**15 - 1

_Entry = p4r.PacketReplicationEngineEntry


class Replication:
    def __init__(self, switch: NativeSwitch) -> None:
        self._switch = switch
        self._entries: dict[tuple[bool, int], _Entry] = {}

    def write(self, kind: p4r.Update.Type.ValueType, entry: _Entry) -> None:
        is_session, number = identity = _identity(entry)
        what, last = (
            ("Clone session", MAX_SESSION) if is_session else ("Multicast group", MAX_GROUP)
        )
        if not 1 <= number <= last:
            raise invalid(f"{what} ids go from 1 to {last}.")
        session = entry.clone_session_entry
        if session.packet_length_bytes or session.class_of_service:
            raise unimplemented("a clone session's truncation or class of service")
        check_presence(kind == p4r.Update.INSERT, identity in self._entries, f"{what} {number}")
        if kind == p4r.Update.DELETE:
            self._switch.write_replicas(is_session, number, [])
            del self._entries[identity]
            return
        replicas = (session if is_session else entry.multicast_group_entry).replicas
        self._switch.write_replicas(is_session, number, _pairs(replicas))
        # A copy, or it would keep the whole request in memory.
        self._entries[identity] = _Entry.FromString(entry.SerializeToString())

    def read(self, wanted: _Entry) -> Iterator[_Entry]:
        wants_session, wanted_number = _identity(wanted)
        for (is_session, number), entry in self._entries.items():
            if is_session == wants_session and wanted_number in (0, number):
                yield entry


def _identity(entry: _Entry) -> tuple[bool, int]:
    """Whether it is a clone session, and its id."""
    if entry.HasField("clone_session_entry"):
        return True, entry.clone_session_entry.session_id
    if entry.HasField("multicast_group_entry"):
        return False, entry.multicast_group_entry.multicast_group_id
    raise invalid("The entry is neither a multicast group nor a clone session.")


def _pairs(replicas: Sequence[p4r.Replica]) -> list[tuple[int, int]]:
    pairs = [
        (decode(each.port, PORT_BITS, "A port") if each.port else each.egress_port, each.instance)
        for each in replicas
    ]
    if any(port >> PORT_BITS or instance >> INSTANCE_BITS for port, instance in pairs):
        raise invalid(f"A replica's port has {PORT_BITS} bits, and its instance {INSTANCE_BITS}.")
    if len(set(pairs)) != len(pairs):
        raise invalid("Two replicas have the same port and instance.")
    return pairs
