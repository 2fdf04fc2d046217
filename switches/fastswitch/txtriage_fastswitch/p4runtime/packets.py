"""Packet-in and packet-out: a header on the CPU port's frames, and metadata in P4Runtime."""

from finsy.proto import p4i, p4r

from txtriage_fastswitch.p4runtime.status import decode, encode, invalid
from txtriage_fastswitch.translator.values import ones


class ControllerHeaders:
    def __init__(self, info: p4i.P4Info) -> None:
        headers = {each.preamble.name: each.metadata for each in info.controller_packet_metadata}
        self._in = list(headers.get("packet_in", []))
        self._out = list(headers.get("packet_out", []))

    def frame_of(self, packet: p4r.PacketOut) -> bytes:
        given = {each.metadata_id: each.value for each in packet.metadata}
        if len(given) != len(packet.metadata) or not given.keys() <= {f.id for f in self._out}:
            raise invalid("The packet repeats a field of metadata, or has one the program lacks.")
        header = bits = 0
        for field in self._out:
            value = decode(given.get(field.id, b"\0"), field.bitwidth, field.name)
            header, bits = header << field.bitwidth | value, bits + field.bitwidth
        return (header << -bits % 8).to_bytes((bits + 7) // 8) + packet.payload

    def packet_in(self, frame: bytes) -> p4r.PacketIn | None:
        """None if the frame is shorter than the header."""
        header_bytes = (sum(field.bitwidth for field in self._in) + 7) // 8
        if len(frame) < header_bytes:
            return None
        packet = p4r.PacketIn(payload=frame[header_bytes:])
        header, bits_left = int.from_bytes(frame[:header_bytes]), 8 * header_bytes
        for field in self._in:
            bits_left -= field.bitwidth
            value = header >> bits_left & ones(field.bitwidth)
            packet.metadata.add(metadata_id=field.id, value=encode(value))
        return packet
