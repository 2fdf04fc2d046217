"""Reads a text file as editors, Windows and the web leave it."""

import codecs
from pathlib import Path

from txtriage_base.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """Return the text with plain newlines and spaces, and without a byte-order mark."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // 1024} KiB.")
    text = _decode(raw)
    if "\0" in text:
        raise InputError(f"{path}: not a text file. Save it as UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\N{NO-BREAK SPACE}", " ").removesuffix("\x1a")


def _decode(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", errors="replace")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")
