"""The C++ types of a program's headers, packets and state."""

from collections.abc import Collection

from txtriage_fastswitch.translator.code import Code
from txtriage_fastswitch.translator.program import (
    WORD_BITS,
    Chunk,
    Header,
    HeaderType,
    Program,
    Scalar,
)
from txtriage_fastswitch.translator.stage import Stage


def declaration(scalar: Scalar) -> str:
    if scalar.bits > WORD_BITS:
        return f"View {scalar.variable} = kZeros;"
    return f"uint64_t {scalar.variable} = 0;"


def _size(chunk: Chunk) -> str:
    return "varbit_bytes" if chunk.is_varbit else str(chunk.bits // 8)


def declare_header(code: Code, header: HeaderType) -> None:
    with code.block(f"struct {header.struct}", "};"):
        for chunk in header.chunks:
            is_view = chunk.is_view
            code.add(
                f"View {chunk.member} = kZeros;" if is_view else f"uint64_t {chunk.member} = 0;"
            )
        if header.varbit:
            code.add("size_t varbit_bytes = 0;")
        code.add("")
        _declare_accessors(code, header)
        total = f"{header.fixed_bytes}{' + varbit_bytes' if header.varbit else ''}"
        code.add("", f"size_t bytes() const {{ return {total}; }}")
        _declare_extract(code, header)
        _declare_emit(code, header)
    code.add("")


def _declare_accessors(code: Code, header: HeaderType) -> None:
    for field in header.fields.values():
        name, member = field.accessor, field.chunk.member
        if field.chunk.is_view:
            code.add(
                f"View {name}() const {{ return {member}; }}",
                f"void {name}(View value) {{ {member} = value; }}",
            )
        else:
            where = f"{member}, {field.shift}, {field.bits}"
            code.add(
                f"uint64_t {name}() const {{ return get_bits({where}); }}",
                f"void {name}(uint64_t value) {{ set_bits({where}, value); }}",
            )


def _declare_extract(code: Code, header: HeaderType) -> None:
    parameters = "View at, size_t count" if header.varbit else "View at"
    with code.block(f"[[gnu::always_inline]] View extract({parameters})"):
        if header.varbit:
            code.add("varbit_bytes = count;")
        for chunk in header.chunks:
            value = "at" if chunk.is_view else f"load_word<{_size(chunk)}>(at)"
            code.add(f"{chunk.member} = {value}, at += {_size(chunk)};")
        code.add("return at;")


def _declare_emit(code: Code, header: HeaderType) -> None:
    with code.block("[[gnu::always_inline]] uint8_t* emit(uint8_t* __restrict to) const"):
        for chunk in header.chunks:
            size = _size(chunk)
            if chunk.is_varbit:
                code.add(f"std::memcpy(to, {chunk.member}, {size}), to += {size};")
            elif chunk.is_view:
                code.add(f"copy_bytes<{size}>(to, {chunk.member}), to += {size};")
            else:
                code.add(f"store_word<{size}>(to, {chunk.member}), to += {size};")
        code.add("return to;")


def declare_packet(
    code: Code,
    program: Program,
    shared: Collection[Scalar],
    headers: Collection[Header],
    stages: Collection[Stage],
) -> None:
    with code.block("struct Packet : PacketBase", "};"):
        code.add("// The metadata that more than one stage uses.")
        with code.block("struct Metadata", "} meta;"):
            code.add(*map(declaration, shared))
        with code.block("struct Validity", "} valid;"):
            for stack in program.stacks.values():
                code.add(f"StackValidity<{len(stack.elements)}> {stack.member};")
            code.add(*(f"bool {header.member};" for header in headers))
        with code.block("struct Headers", "} hdr;"):
            for header in headers:
                code.add(f"{header.type.struct} {header.member};")
            for stack in program.stacks.values():
                code.add(f"Stack<{stack.type.struct}, {len(stack.elements)}> {stack.member};")
        if any(stage.timing_fields for stage in stages):
            code.add("TimingMetadata timing;")
        for stage in stages:
            for member, size in stage.scratch_bytes.items():
                code.add(f"alignas(16) uint8_t {member}[{size}];")
    code.add("")


def declare_state(code: Code, program: Program) -> None:
    with code.block("struct State", "};"):
        for counter in program.counters.values():
            code.add(f"Counter<{counter.size}> {counter.member};")
        code.add(*(f"Meters<{meter.size}> {meter.member};" for meter in program.meters.values()))
        wide = {r.held_writes: r.bits for r in program.registers.values() if r.bits > WORD_BITS}
        code.add(*(f"HeldWrites<{bits // 8}> {member};" for member, bits in wide.items()))
        for register in program.registers.values():
            if register.bits > WORD_BITS:
                code.add(f"WideRegister<{register.bits // 8}, {register.size}> {register.member};")
            else:
                cell_bits = next(bits for bits in (8, 16, 32, 64) if bits >= register.bits)
                code.add(f"Register<uint{cell_bits}_t, {register.size}> {register.member};")
    code.add("")
