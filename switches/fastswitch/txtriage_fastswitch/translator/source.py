"""Puts the translated stages together as one C++ file, for fastswitch/pipeline/v1model.h to run."""

import hashlib
import json
from collections import Counter

from txtriage_fastswitch.translator import structs, values
from txtriage_fastswitch.translator.code import Code, braced, quoted
from txtriage_fastswitch.translator.controls import Control
from txtriage_fastswitch.translator.parser import translate_deparser, translate_parser
from txtriage_fastswitch.translator.program import WORD_BITS, Program, UnsupportedError, unsupported
from txtriage_fastswitch.translator.stage import EGRESS_TIMES, QUEUE_DEPTHS, HeaderRef, Stage
from txtriage_fastswitch.translator.values import Number

MAX_PROGRAM_BYTES = 32 << 20

_HEAD = """\
// Generated from p4c's BMv2 JSON by txtriage_fastswitch.translator. Change the P4, not this file.

#include "fastswitch/pipeline/v1model.h"

namespace txtriage::fastswitch {
namespace {
"""

_TAIL = """
}}  // namespace

std::unique_ptr<Pipeline> make_pipeline() {{ return std::make_unique<V1Model<Program>>(); }}

const char* program_digest() {{ return "{digest}"; }}

}}  // namespace txtriage::fastswitch

txtriage::fastswitch::Pipeline* txtriage_new_pipeline() {{
  return txtriage::fastswitch::make_pipeline().release();
}}
"""


def digest_of(program_json: bytes) -> str:
    return hashlib.sha256(program_json).hexdigest()


def translate(program_json: bytes) -> str:
    """Return the program as C++, or raise UnsupportedError."""
    if len(program_json) > MAX_PROGRAM_BYTES:
        raise UnsupportedError(f"A program may have at most {MAX_PROGRAM_BYTES >> 20} MiB of JSON.")
    try:
        body = _Source(Program(json.loads(program_json))).lines()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UnsupportedError(
            f"This is not BMv2 JSON from p4c-bm2-ss ({type(error).__name__}: {error})."
        ) from error
    return "\n".join([_HEAD, *body, _TAIL.format(digest=digest_of(program_json))])


def _translate_field_lists(program: Program) -> tuple[Stage, Stage, int]:
    """The two halves of keeping metadata for a clone or recirculation, and the words it takes."""
    keep, restore = Stage("keep", program), Stage("restore", program)
    keep.code.add("Kept kept{list, {}};")
    words = 1
    for field_list in program.document["field_lists"]:
        fields = [each["value"] for each in field_list["elements"] if each["type"] == "field"]
        words = max(words, len(fields))
        with (
            keep.code.block(f"if (list == {int(field_list['id'])})"),
            restore.code.block(f"if (kept.list == {int(field_list['id'])})"),
        ):
            for index, (holder, name) in enumerate(fields):
                place = keep.place(holder, name)
                if keep.bits(place) > WORD_BITS:
                    raise unsupported("values over 64 bits in a field list", name)
                keep.code.add(f"kept.values[{index}] = {values.exact(keep.read(place)).code};")
                restore.write(place, Number(f"kept.values[{index}]", keep.bits(place)))
    keep.code.add("return kept;")
    return keep, restore, words


class _Source:
    def __init__(self, program: Program) -> None:
        self._program = program
        # A clone goes through egress after its original, with the values that the original read.
        written_by_clones = frozenset(program.registers if program.clones_in_egress else ())
        egress = Control(program, "egress", written_by_clones)
        ingress = Control(program, "ingress", egress.written_registers)
        deparser = translate_deparser(program)
        keep, restore, self._kept_words = _translate_field_lists(program)
        self._tables = [*ingress.tables.values(), *egress.tables.values()]
        self._after_replication = [egress.stage, deparser]
        self._parser = translate_parser(program)
        prefetch = Stage("prefetch", program)
        for table in ingress.tables.values():
            table.prefetch(prefetch)
        stage = "[[gnu::always_inline]] void {}([[maybe_unused]] Packet& __restrict p)"
        self._functions = {
            stage.format("parse"): self._parser,
            stage.format("prefetch"): prefetch,
            stage.format("ingress"): ingress.stage,
            stage.format("egress"): egress.stage,
            "[[gnu::always_inline]] uint8_t* deparse(Packet& p, uint8_t* __restrict to)": deparser,
            "static Kept keep(Packet& p, uint64_t list)": keep,
            "static void restore(Packet& p, const Kept& kept)": restore,
        }
        uses = Counter(scalar for stage in self._functions.values() for scalar in stage.scalars)
        self._shared = [scalar for scalar, stages in uses.items() if stages > 1]
        users = Counter(n for stage in self._functions.values() for n in stage.unemitted_headers)
        if program.clones_in_egress:
            users.update(egress.stage.unemitted_headers.keys())
        self._packet_headers = {
            name: header
            for name, header in program.headers.items()
            if header.is_emitted or users[name] > 1
        }
        self._code = Code()

    def lines(self) -> list[str]:
        code = self._code
        for header_type in self._program.types.values():
            structs.declare_header(code, header_type)
        structs.declare_state(code, self._program)
        with code.block("struct Program", "};"):
            headers, stages = self._packet_headers.values(), self._functions.values()
            structs.declare_packet(code, self._program, self._shared, headers, stages)
            code.add(f"struct Kept {{ uint64_t list; uint64_t values[{self._kept_words}]; }};")
            code.add(f"static constexpr size_t kMaxHeaderBytes = {self._max_header_bytes()};")
            for name, holds in self._traits().items():
                code.add(f"static constexpr bool {name} = {str(holds).lower()};")
            code.add("")
            self._declare_members()
            for signature, stage in self._functions.items():
                self._define(signature, stage)
            self._define_copy()
        return code.lines

    def _traits(self) -> dict[str, bool]:
        """What v1model.h has to do for this program."""
        timing = {name for stage in self._functions.values() for name in stage.timing_fields}
        return {
            "kParserUsesState": self._parser.uses_state,
            "kUsesClock": bool(timing or self._program.declared_meters),
            "kUsesEgressTimes": bool(timing & EGRESS_TIMES),
            "kUsesQueueDepths": bool(timing & QUEUE_DEPTHS),
            "kResubmits": self._program.resubmits,
            "kClonesInEgress": self._program.clones_in_egress,
        }

    def _max_header_bytes(self) -> int:
        stage = Stage("sizes", self._program)
        order = self._program.document["deparsers"][0]["order"]
        return sum(stage.header(name).type.max_bytes for name in order)

    def _declare_members(self) -> None:
        code = self._code
        code.add("Zeroed<State> memory;", "State& state = *memory;")
        for table in self._tables:
            code.add(*table.declaration())
        code.add("uint64_t burst_us = 0;  // When the packets were taken up, if kUsesClock.")
        if any(stage.uses_random for stage in self._functions.values()):
            code.add("Random random;")
        code.add("")
        with code.block("Program()"):
            for table in self._tables:
                code.add(*table.initial_contents())
        pointers = braced(f"&{table.member}" for table in self._tables)
        code.add("", f"std::vector<Table*> tables() {{ return {pointers}; }}", "")
        for kind, arrays in ("counters", self._program.counters), ("meters", self._program.meters):
            with code.block(f"void list_{kind}([[maybe_unused]] const auto& add)"):
                for name, array in arrays.items():
                    code.add(f"add({quoted(name)}, state.{array.member}.cells);")
            code.add("")

    def _define(self, signature: str, stage: Stage) -> None:
        with self._code.block(signature):
            for scalar in stage.scalars:
                if scalar in self._shared:
                    self._code.add(f"auto& {scalar.variable} = p.meta.{scalar.variable};")
                else:
                    self._code.add(f"[[maybe_unused]] {structs.declaration(scalar)}")
            for name in stage.unemitted_headers:
                self._declare_header(name, stage.header(name))
            self._code.add(*stage.code.lines)
        self._code.add("")

    def _declare_header(self, name: str, header: HeaderRef) -> None:
        if name in self._packet_headers:
            self._code.add(f"auto& {header.code} = p.hdr.{header.member};")
            self._code.add(f"bool& {header.is_valid} = p.valid.{header.member};")
        else:
            self._code.add(
                f"{header.type.struct} {header.code};", f"bool {header.is_valid} = false;"
            )

    def _define_copy(self) -> None:
        local_headers = {
            f"hdr.{header.member}"
            for name, header in self._program.headers.items()
            if name not in self._packet_headers
        }
        members = {"valid"}
        for stage in self._after_replication:
            members |= stage.written_members - local_headers
            shared = stage.written_scalars.intersection(self._shared)
            members |= {f"meta.{scalar.variable}" for scalar in shared}
        with self._code.block(
            "static void copy_what_egress_writes(Packet& to, const Packet& from)"
        ):
            self._code.add(*(f"to.{member} = from.{member};" for member in sorted(members)))
