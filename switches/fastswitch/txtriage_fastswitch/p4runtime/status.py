"""P4Runtime's errors, and the rules for presence and bytestrings that every entity shares."""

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


def decode(value: bytes, bits: int, name: str) -> int:
    """The number in a bytestring, which may have leading zeros."""
    number = int.from_bytes(value)
    if not value or number >> bits:
        raise StatusError(StatusCode.OUT_OF_RANGE, f"{name} takes a bytestring of {bits} bits.")
    return number


def encode(number: int) -> bytes:
    """The canonical bytestring, which is the shortest."""
    return number.to_bytes(max(1, (number.bit_length() + 7) // 8))
