"""The body of one generated function, and where it finds each header and variable."""

from dataclasses import dataclass, field

from txtriage_fastswitch.translator import values
from txtriage_fastswitch.translator.code import Code
from txtriage_fastswitch.translator.program import (
    STANDARD,
    WORD_BITS,
    Array,
    HeaderType,
    Program,
    Scalar,
    Stack,
    unsupported,
)
from txtriage_fastswitch.translator.values import Number, Piece, Span, Value

# StandardMetadata in v1model.h.
_STANDARD_FIELDS = frozenset(
    {
        "ingress_port",
        "egress_spec",
        "egress_port",
        "instance_type",
        "packet_length",
        "mcast_grp",
        "egress_rid",
        "checksum_error",
        "parser_error",
    }
)

# TimingMetadata in v1model.h.
EGRESS_TIMES = frozenset({"egress_global_timestamp", "enq_timestamp", "deq_timedelta"})
QUEUE_DEPTHS = frozenset({"enq_qdepth", "deq_qdepth"})
_TIMING_FIELDS = EGRESS_TIMES | QUEUE_DEPTHS | {"ingress_global_timestamp"}


@dataclass(frozen=True)
class HeaderRef:
    """A header, or the element of a stack at an index that may be known only at run time."""

    type: HeaderType
    member: str
    index: str | None = None
    is_variable: bool = False  # The function declares it, like a scalar.

    @property
    def code(self) -> str:
        if self.is_variable:
            return self.member
        return f"p.hdr.{self.member}" + (f"[{self.index}]" if self.index else "")

    @property
    def is_valid(self) -> str:
        if self.is_variable:
            return f"{self.member}is_valid"
        return f"p.valid.{self.member}" + (f".has({self.index})" if self.index else "")

    def set_valid(self, valid: str) -> str:
        if self.index:
            return f"p.valid.{self.member}.set({self.index}, {valid});"
        return f"{self.is_valid} = {valid};"


@dataclass(frozen=True)
class Place:
    """A field of a header, or of the metadata that `holder` names."""

    holder: HeaderRef | str
    name: str


@dataclass
class Stage:
    name: str
    program: Program
    code: Code = field(default_factory=Code)

    # What the body uses, in order of first use. What only one stage uses becomes its local.
    scalars: dict[Scalar, None] = field(default_factory=dict)
    unemitted_headers: dict[str, None] = field(default_factory=dict)
    written_scalars: set[Scalar] = field(default_factory=set)
    written_members: set[str] = field(default_factory=set)
    timing_fields: set[str] = field(default_factory=set)
    uses_state: bool = False  # Registers, counters, meters or random numbers.
    uses_random: bool = False

    # Each statement that makes a wide value has bytes of its own, so views of them stay right.
    scratch_bytes: dict[str, int] = field(default_factory=dict)
    in_loop: bool = False

    def header(self, name: str) -> HeaderRef:
        if name in self.program.elements:
            return self.element(*self.program.elements[name])
        if name not in self.program.headers:
            raise unsupported("operations on whole structs", name)
        header = self.program.headers[name]
        if not header.is_emitted:
            self.unemitted_headers[name] = None
        return HeaderRef(header.type, header.member, is_variable=not header.is_emitted)

    def element(self, stack: Stack, index: int | str) -> HeaderRef:
        return HeaderRef(stack.type, stack.member, str(index))

    def place(self, holder: str, name: str) -> Place:
        is_scalar = (holder, name) in self.program.scalars
        return Place(holder if is_scalar else self.header(holder), name)

    def state(self, array: Array) -> str:
        self.uses_state = True
        return f"state.{array.member}"

    def bits(self, place: Place) -> int:
        if isinstance(place.holder, str):
            return self.program.scalars[place.holder, place.name].bits
        return 1 if place.name == "$valid$" else place.holder.type.fields[place.name].bits

    def read(self, place: Place) -> Value:
        bits = self.bits(place)
        if isinstance(place.holder, str):
            code = self._variable(place.holder, place.name)
        elif place.name == "$valid$":
            code = f"uint64_t{{{place.holder.is_valid}}}"
        else:
            declared = place.holder.type.fields[place.name]
            code = f"{place.holder.code}.{declared.accessor}()"
            if declared.chunk.is_varbit:
                raise unsupported("varbit fields in expressions", place.name)
            if declared.chunk.is_view:
                # An invalid header may still point into an earlier packet.
                code = f"({place.holder.is_valid} ? {code} : kZeros)"
        return values.viewed(code, bits) if bits > WORD_BITS else Number(code, bits)

    def write(self, place: Place, value: Value) -> None:
        code = self.stored(value, self.bits(place))
        if isinstance(place.holder, HeaderRef):
            accessor = place.holder.type.fields[place.name].accessor
            self.code.add(f"{self.changed(place.holder)}.{accessor}({code});")
            return
        variable = self._variable(place.holder, place.name)
        self.code.add(f"{variable} = {code};")
        if place.holder == STANDARD:
            self.written_members.add(variable.removeprefix("p."))
        else:
            self.written_scalars.add(self.program.scalars[place.holder, place.name])

    def changed(self, header: HeaderRef) -> str:
        """The header's code, for a statement that writes it."""
        self.written_members.add(f"hdr.{header.member}")
        return header.code

    def stored(self, value: Value, bits: int) -> str:
        """The value as a variable of that width holds it: a word, or a View."""
        if bits <= WORD_BITS:
            return values.truncated(value, bits).code
        pieces = values.pieces_of(values.binary("&", value, values.ones(bits)))
        if not pieces:
            return "kZeros"
        if pieces[0].bits == bits and (view := _aligned_view(pieces[0])):
            return view
        scratch = self.scratch(bits)
        self.code.add(f"copy_bytes<{bits // 8}>({scratch}, kZeros);")
        for piece in pieces:
            self._store_piece(scratch, bits, piece)
        return scratch

    def scratch(self, bits: int) -> str:
        if self.in_loop:
            raise unsupported("computing values over 64 bits in a parser loop")
        member = f"{self.name}_scratch{len(self.scratch_bytes)}"
        self.scratch_bytes[member] = bits // 8
        return f"p.{member}"

    def _store_piece(self, scratch: str, bits: int, piece: Piece) -> None:
        end = piece.position + piece.bits
        if view := _aligned_view(piece):
            self.code.add(
                f"copy_bytes<{piece.bits // 8}>({scratch} + {(bits - end) // 8}, {view});"
            )
            return
        for low in range(piece.position, end, WORD_BITS):
            if part := piece.cut(low, low + WORD_BITS):
                offset = bits - part.position - part.bits
                self.code.add(
                    f"merge_bits({scratch}, {offset}, {part.bits}, {part.number().code});"
                )

    def _variable(self, holder: str, name: str) -> str:
        if holder != STANDARD:
            scalar = self.program.scalars[holder, name]
            self.scalars[scalar] = None
            return scalar.variable
        if name in _TIMING_FIELDS:
            self.timing_fields.add(name)
            return f"p.timing.{name}"
        if name not in _STANDARD_FIELDS:
            raise unsupported("this field of standard_metadata", name)
        return f"p.standard.{name}"


def _aligned_view(piece: Piece) -> str | None:
    span = piece.source
    if not isinstance(span, Span) or span.offset % 8 or piece.position % 8 or piece.bits % 8:
        return None
    return f"{span.view} + {span.offset // 8}" if span.offset else span.view
