"""P4Runtime's errors, and the rules for presence, indices and bytestrings that entities share."""

from finsy.proto import p4i, p4r
from grpc import StatusCode


class StatusError(Exception):
    """A request, or one update of a write, is refused with a canonical code."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    @property
    def number(self) -> int:
        return int(self.code.value[0])


def invalid(message: str) -> StatusError:
    return StatusError(StatusCode.INVALID_ARGUMENT, message)


def unimplemented(feature: str) -> StatusError:
    return StatusError(StatusCode.UNIMPLEMENTED, f"The embedded switch does not support {feature}.")


def check_presence(inserting: bool, present: bool, what: str) -> None:
    """An INSERT needs an entity that does not exist yet, and a MODIFY or DELETE one that does."""
    if inserting and present:
        raise StatusError(StatusCode.ALREADY_EXISTS, f"{what} exists already.")
    if not inserting and not present:
        raise StatusError(StatusCode.NOT_FOUND, f"{what} does not exist.")


def check_modifying(kind: p4r.Update.Type.ValueType, what: str) -> None:
    if kind != p4r.Update.MODIFY:
        raise invalid(f"{what} can only be modified.")


def cells_of(entry: p4r.CounterEntry | p4r.MeterEntry, info: p4i.Counter | p4i.Meter) -> range:
    """No index is a wildcard."""
    if not entry.HasField("index"):
        return range(info.size)
    index = entry.index.index
    if not 0 <= index < info.size:
        code = StatusCode.INVALID_ARGUMENT if index < 0 else StatusCode.OUT_OF_RANGE
        raise StatusError(code, f"{info.preamble.name} has indices from 0 to {info.size - 1}.")
    return range(index, index + 1)


def decode(value: bytes, bits: int, name: str) -> int:
    """The number in a bytestring, which may have leading zeros."""
    number = int.from_bytes(value)
    if not value or number >> bits:
        raise StatusError(StatusCode.OUT_OF_RANGE, f"{name} takes a bytestring of {bits} bits.")
    return number


def encode(number: int) -> bytes:
    """The canonical bytestring, which is the shortest."""
    return number.to_bytes(max(1, (number.bit_length() + 7) // 8))
