"""Reads p4c's output for BMv2."""

from pathlib import Path

from finsy.p4schema import P4Schema
from google.protobuf.text_format import ParseError

from txtriage_base.errors import InputError
from txtriage_control.tables.changes import P4_TABLES


def load_program(folder: Path) -> P4Schema:
    """Read p4c's output, and check that it has the tables that the controller fills."""
    p4info = folder / "txtriage.p4info.txtpb"
    try:
        schema = P4Schema(p4info, (folder / "txtriage.json").read_bytes())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. `make p4` writes it.") from None
    except (ParseError, UnicodeDecodeError) as error:
        raise InputError(f"{p4info} is not P4Info in text form: {error}") from None
    if missing := [table for table in P4_TABLES if schema.tables.get(table) is None]:
        raise InputError(f"{p4info} lacks tables that the controller fills: {', '.join(missing)}.")
    return schema
