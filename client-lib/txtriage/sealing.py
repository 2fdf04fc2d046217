"""How a client seals its connections (docs/security.md)."""

import os
from dataclasses import dataclass, field

File = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Sealing:
    """A user shows either a `certificate` and its `key`, or `user` and `password`."""

    ca: File | None = None  # Who signed the server's certificate. Without it, the system's list.
    server_name: str | None = None  # What that certificate must name. Without it, the host.
    certificate: File | None = None
    key: File | None = field(default=None, repr=False)  # Some would give the key itself.
    user: str | None = None
    password: str | None = field(default=None, repr=False)


def native_fields(sealing: Sealing | None) -> list[bytes]:
    """In the order of the class, and none for a plain client."""
    if sealing is None:
        return []
    if not isinstance(sealing, Sealing):
        raise TypeError(f"sealing must be a txtriage.Sealing, not {type(sealing).__name__}")
    fields = []
    for name, value in vars(sealing).items():
        if not isinstance(value, str | os.PathLike | None):
            raise TypeError(f"sealing's {name} must be text, not {type(value).__name__}")
        text = "" if value is None else os.fspath(value)
        if "\0" in text:
            raise ValueError(f"sealing's {name} must not hold a zero byte")
        fields.append(text.encode(errors="surrogateescape"))
    return fields
