"""The declarations of a BMv2 JSON program, with the C++ name and layout of each."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from txtriage_fastswitch.translator.code import Names, printable

Json = dict[str, Any]

WORD_BITS = 64
MAX_WIDE_BITS = 16384  # The length of kZeros in bits.h.
MAX_STACK_SIZE = 64  # A stack's validity is one word.
STANDARD = "standard_metadata"

_UNSUPPORTED_SECTIONS = {
    "header_unions": "header unions",
    "parse_vsets": "parser value sets",
    "learn_lists": "digests",
    "extern_instances": "custom externs",
}


class UnsupportedError(Exception):
    """The program is not BMv2 JSON, or uses a feature outside the embedded switch's subset."""


def unsupported(feature: str, name: str = "") -> UnsupportedError:
    where = f" ({printable(name)})" if name else ""
    return UnsupportedError(
        f"The embedded switch does not support {feature}{where}. Run this program on BMv2."
    )


@dataclass
class Chunk:
    """A member of a header's struct: a word of narrow fields, or a view of one wide field."""

    member: str
    bits: int = 0
    is_view: bool = False
    is_varbit: bool = False


@dataclass
class Field:
    accessor: str
    bits: int
    chunk: Chunk
    bits_before: int  # In its chunk.

    @property
    def shift(self) -> int:
        return self.chunk.bits - self.bits_before - self.bits


@dataclass
class HeaderType:
    struct: str
    chunks: list[Chunk] = field(default_factory=list)
    fields: dict[str, Field] = field(default_factory=dict)
    max_bytes: int = 0

    @property
    def fixed_bytes(self) -> int:
        return sum(chunk.bits for chunk in self.chunks) // 8

    @property
    def varbit(self) -> Chunk | None:
        return next((chunk for chunk in self.chunks if chunk.is_varbit), None)


@dataclass
class Stack:
    member: str
    type: HeaderType
    elements: list[str]


@dataclass
class Header:
    member: str
    type: HeaderType
    is_emitted: bool


@dataclass(frozen=True)
class Scalar:
    """A field of metadata, or one of p4c's temporaries."""

    variable: str
    bits: int


@dataclass
class Array:
    """A register, a counter or a meter."""

    member: str
    size: int
    bits: int = 0

    @property
    def held_writes(self) -> str:
        """The member that wide registers of this width share."""
        return f"held_writes{self.bits}"


def checked_width(bits: int, name: str) -> int:
    if bits > MAX_WIDE_BITS or (bits > WORD_BITS and bits % 8):
        raise unsupported(
            f"values over {WORD_BITS} bits that are not whole bytes, or over {MAX_WIDE_BITS} bits",
            name,
        )
    return bits


def _declared_fields(declaration: Json) -> list[tuple[str, int | None]]:
    """Each field's name and width. A varbit has none."""
    fields: list[tuple[str, int | None]] = []
    for name, width, *signed in declaration["fields"]:
        if any(signed):
            raise unsupported("signed integers", name)
        fields.append((name, None if width == "*" else checked_width(int(width), name)))
    return fields


def _byte_aligned_runs(fields: list[tuple[str, int | None]]) -> list[list[tuple[str, int | None]]]:
    runs: list[list[tuple[str, int | None]]] = []
    offset = 0
    for name, bits in fields:
        if offset % 8 == 0:
            runs.append([])
        runs[-1].append((name, bits))
        offset += bits or 0
    return runs


def _lay_out(declaration: Json, struct: str) -> HeaderType:
    """Pack the fields into words so that none straddles two."""
    layout, names = HeaderType(struct), Names()
    for run in _byte_aligned_runs(_declared_fields(declaration)):
        run_bits = sum(bits or 0 for _, bits in run)
        is_varbit = any(bits is None for _, bits in run)
        is_view = is_varbit or run_bits > WORD_BITS
        if run_bits % 8 or (is_view and len(run) > 1):
            raise unsupported("header fields that go over 64 bits without a byte edge", run[0][0])
        last = layout.chunks[-1] if layout.chunks else None
        if is_view or last is None or last.is_view or last.bits + run_bits > WORD_BITS:
            member = f"{'view' if is_view else 'word'}{len(layout.chunks)}"
            last = Chunk(member, is_view=is_view, is_varbit=is_varbit)
            layout.chunks.append(last)
        for name, bits in run:
            layout.fields[name] = Field(names.new(name), bits or 0, last, last.bits)
            last.bits += bits or 0
    layout.max_bytes = int(declaration["max_length"]) if layout.varbit else layout.fixed_bytes
    return layout


class Program:
    """Everything that statements refer to, by its name in the JSON."""

    def __init__(self, document: Json) -> None:
        if document["__meta__"]["version"][0] != 2:
            raise unsupported("BMv2 JSON of a version other than 2")
        for section, feature in _UNSUPPORTED_SECTIONS.items():
            if document.get(section):
                raise unsupported(feature, document[section][0]["name"])
        self.document = document
        self.names = Names()
        self.types: dict[str, HeaderType] = {}
        self.headers: dict[str, Header] = {}
        self.stacks: dict[str, Stack] = {}
        self.elements: dict[str, tuple[Stack, int]] = {}
        self.scalars: dict[tuple[str, str], Scalar] = {}
        self._declared_types = {each["name"]: each for each in document["header_types"]}
        self._declare_stacks()
        self._declare_headers()

        self.actions: dict[int, Json] = {each["id"]: each for each in document["actions"]}
        self.calculations = {each["name"]: each for each in document["calculations"]}
        self.errors = {name: int(code) for name, code in document["errors"]}
        self.registers = {each["name"]: self._array(each) for each in document["register_arrays"]}
        self.counters = self._indexed(document["counter_arrays"])
        self.meters = self._indexed(document["meter_arrays"])
        self.declared_meters = {each["name"]: each for each in document["meter_arrays"]}
        self.pipelines = {each["name"]: each for each in document["pipelines"]}
        if set(self.pipelines) != {"ingress", "egress"} or len(document["parsers"]) != 1:
            raise unsupported("architectures other than v1model")

        uses = json.dumps([document["actions"], document["pipelines"], document["calculations"]])
        self.reads_packet_length = json.dumps([STANDARD, "packet_length"]) in uses
        calls = {each["op"] for action in self.actions.values() for each in action["primitives"]}
        self.resubmits = "resubmit" in calls
        self.clones_in_egress = "clone_egress_pkt_to_egress" in calls

    def _type(self, name: str) -> HeaderType:
        if name not in self.types:
            self.types[name] = _lay_out(self._declared_types[name], self.names.new(name))
        return self.types[name]

    def _declare_stacks(self) -> None:
        names = {each["id"]: each["name"] for each in self.document["headers"]}
        for each in self.document["header_stacks"]:
            elements = [names[header_id] for header_id in each["header_ids"]]
            if len(elements) > MAX_STACK_SIZE:
                raise unsupported(f"stacks of more than {MAX_STACK_SIZE} headers", each["name"])
            stack = Stack(self.names.new(each["name"]), self._type(each["header_type"]), elements)
            self.stacks[each["name"]] = stack
            self.elements |= {name: (stack, index) for index, name in enumerate(elements)}

    def _declare_headers(self) -> None:
        emitted = set(self.document["deparsers"][0]["order"])
        for each in self.document["headers"]:
            name = each["name"]
            if each["metadata"]:
                self._declare_scalars(name, self._declared_types[each["header_type"]])
            elif name not in self.elements:
                layout = self._type(each["header_type"])
                self.headers[name] = Header(self.names.new(name), layout, name in emitted)

    def _declare_scalars(self, holder: str, declaration: Json) -> None:
        for name, bits in _declared_fields(declaration):
            if bits is None:
                raise unsupported("varbit outside headers", holder)
            # p4c flattens meta.pass.size to _pass_size12.
            short_name = re.sub(r"^_(.*?)[0-9]+$", r"\1", name.rpartition(".")[2])
            self.scalars[holder, name] = Scalar(self.names.new(short_name), bits)

    def _indexed(self, declarations: list[Json]) -> dict[str, Array]:
        """The direct ones live in their tables."""
        return {each["name"]: self._array(each) for each in declarations if not each["is_direct"]}

    def _array(self, declaration: Json) -> Array:
        name = declaration["name"]
        bits = checked_width(int(declaration.get("bitwidth", 0)), name)
        short_name = ".".join(name.split(".")[-2:])
        return Array(self.names.new(short_name), int(declaration["size"]), bits)
