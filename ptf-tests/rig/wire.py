"""The wire protocol (docs/wire-protocol.md) in Scapy, as far as the switch reads it."""

from scapy.fields import ByteField, IntField, ShortField
from scapy.packet import Packet

from txtriage_base import protocol

TRIAGE_PORT = protocol.TRIAGE_PORT
STRIDES = protocol.STRIDES
SMALL, MEDIUM, LARGE, OVERSIZE = range(4)
MAX_ARGUMENT_BYTES = protocol.MAX_ARGUMENT_BYTES
BYPASS, RELEASES = protocol.FLAG_BYPASS, protocol.FLAG_RELEASES
STAGED = protocol.LENGTH_STAGED
Kind, Cause = protocol.Kind, protocol.Cause


class Preamble(Packet):
    fields_desc = (
        ByteField("version", protocol.VERSION),
        ByteField("kind", 0),
        ByteField("flags", 0),
        ByteField("size_class", 0),
    )


class Envelope(Packet):
    fields_desc = (
        ShortField("partition", 0),
        ByteField("affinity", 0),
        ByteField("priority", 0),
        IntField("connect_token", 0),
        IntField("checksum", 0),
        ShortField("argument_bytes", 0),
        ShortField("reserved", 0),
    )


class Descriptor(Packet):
    fields_desc = (
        ShortField("connection", 0),
        ByteField("type", 0),
        ByteField("length", 0),
        IntField("sequence", 0),
    )


class BatchHeader(Packet):
    fields_desc = (
        ShortField("queue", 0),
        ByteField("count", 0),
        ByteField("cause", 0),
        IntField("token", 0),
    )


class ResultHead(Packet):
    fields_desc = (
        ShortField("connection", 0),
        ByteField("status", 0),
        ByteField("length", 0),
        IntField("sequence", 0),
        IntField("connect_token", 0),
    )


class FragmentHeader(Packet):
    fields_desc = (IntField("total_bytes", 0), IntField("offset", 0))


def header(layer, fields):
    """The bytes of `layer`, from those of `fields` that it has."""
    names = {field.name for field in layer.fields_desc}
    return bytes(layer(**{name: value for name, value in fields.items() if name in names}))


def size_class_of(item):
    return sum(stride < len(item) for stride in STRIDES)


def pad(item, size_class):
    length = -(-len(item) // 4) * 4 if size_class == OVERSIZE else STRIDES[size_class]
    return item.ljust(length, b"\0")


def entry(arguments=b"", **fields):
    length = min(len(arguments), protocol.LENGTH_LONG)
    return header(Descriptor, {"length": length} | fields) + arguments


def result(result=b"", **fields):
    return header(ResultHead, {"length": len(result)} | fields) + result


def request(arguments=b"", **fields):
    item = entry(arguments, **fields)
    usual = {"size_class": size_class_of(item), "argument_bytes": len(arguments)}
    fields = {"kind": Kind.REQUEST} | usual | fields
    body = header(Envelope, fields) + pad(item, size_class_of(item))
    return header(Preamble, fields) + body + bytes(4)


def batched(kind, items=(), size_class=SMALL, **fields):
    """Any message with a batch header. `items` are its entries or results."""
    fields = {"kind": kind, "size_class": size_class, "count": len(items)} | fields
    body = b"".join(pad(item, size_class) for item in items)
    return header(Preamble, fields) + header(BatchHeader, fields) + body


def single_result(item, size_class):
    return bytes(Preamble(kind=Kind.RESULT, size_class=size_class)) + pad(item, size_class)


def fragment(result, **fields):
    preamble = bytes(Preamble(kind=Kind.FRAGMENT, size_class=OVERSIZE))
    return preamble + header(ResultHead, fields) + header(FragmentHeader, fields) + result
