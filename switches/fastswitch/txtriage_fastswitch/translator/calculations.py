"""Hashes and checksums over lists of fields."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import groupby

from txtriage_fastswitch.translator import values
from txtriage_fastswitch.translator.expressions import Expressions
from txtriage_fastswitch.translator.program import WORD_BITS, Field, Json, unsupported
from txtriage_fastswitch.translator.stage import HeaderRef, Stage
from txtriage_fastswitch.translator.values import Number, Value

_ALGORITHMS = {"csum16": ("Csum16", 16), "crc16": ("Crc16", 16), "crc32": ("Crc32", 32)}


@contextmanager
def calculated(stage: Stage, name: str) -> Iterator[Number]:
    """Open a block that computes the named calculation, and yield its result."""
    calculation = stage.program.calculations[name]
    if calculation["algo"] not in _ALGORITHMS:
        raise unsupported("this hash algorithm", calculation["algo"])
    hasher, bits = _ALGORITHMS[calculation["algo"]]
    with stage.code.block(""):
        stage.code.add(f"{hasher} hash;")
        for header, inputs in groupby(calculation["input"], lambda each: _header_of(stage, each)):
            if header is None:
                for each in inputs:
                    _add_input(stage, each)
            else:
                # BMv2 leaves out what is not valid.
                with stage.code.block(f"if ({header.is_valid})"):
                    _add_fields(stage, header, list(inputs))
        yield Number("hash.finish()", bits)


def _header_of(stage: Stage, node: Json) -> HeaderRef | None:
    if node["type"] == "header":
        return stage.header(node["value"])
    if node["type"] == "field":
        holder = stage.place(*node["value"]).holder
        return holder if isinstance(holder, HeaderRef) else None
    return None


def _add_input(stage: Stage, node: Json) -> None:
    if node["type"] == "payload":
        stage.code.add("hash.add_bytes(p.payload, p.payload_bytes());")
        return
    expressions = Expressions(stage)
    is_constant = node["type"] == "hexstr"
    bits = int(node["bitwidth"]) if is_constant else stage.bits(expressions.place(node))
    _add_value(stage, expressions.value(node), bits)


def _add_value(stage: Stage, value: Value, bits: int) -> None:
    code = stage.stored(value, bits)
    add = f"add({code}, {bits})" if bits <= WORD_BITS else f"add_bytes({code}, {bits // 8})"
    stage.code.add(f"hash.{add};")


def _add_fields(stage: Stage, header: HeaderRef, inputs: list[Json]) -> None:
    """Add the fields, taking neighbours in one word together."""
    runs: list[list[Field]] = []
    for node in inputs:
        for name in header.type.fields if node["type"] == "header" else node["value"][1:]:
            field = header.type.fields[name]
            last = runs[-1][-1] if runs else None
            if last and last.chunk is field.chunk and last.shift == field.shift + field.bits:
                runs[-1].append(field)
            else:
                runs.append([field])
    for run in runs:
        chunk = run[0].chunk
        member = f"{header.code}.{chunk.member}"
        if chunk.is_view:
            count = f"{header.code}.varbit_bytes" if chunk.is_varbit else chunk.bits // 8
            stage.code.add(f"hash.add_bytes({member}, {count});")
        else:
            bits = values.binary(">>", Number(member, chunk.bits), run[-1].shift)
            _add_value(stage, bits, sum(field.bits for field in run))


def verify_checksums(stage: Stage) -> None:
    for checksum in stage.program.document["checksums"]:
        if checksum.get("verify", True):
            target = stage.place(*checksum["target"])
            is_valid = target.holder.is_valid if isinstance(target.holder, HeaderRef) else "true"
            with stage.code.block(f"if ({is_valid})"), _checksum(stage, checksum) as result:
                differs = values.exact(values.binary("!=", result, stage.read(target)))
                stage.code.add(f"if {differs.code} p.standard.checksum_error = 1;")


def update_checksums(stage: Stage) -> None:
    for checksum in stage.program.document["checksums"]:
        if checksum.get("update", True):
            with _checksum(stage, checksum) as result:
                stage.write(stage.place(*checksum["target"]), result)


@contextmanager
def _checksum(stage: Stage, checksum: Json) -> Iterator[Number]:
    condition = checksum.get("if_cond")
    guard = condition and stage.code.block(f"if {Expressions(stage).condition(condition)}")
    with guard or nullcontext(), calculated(stage, checksum["calculation"]) as result:
        yield result
