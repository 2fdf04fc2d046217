"""The statements of actions."""

from collections.abc import Callable, Container, Sequence

from txtriage_fastswitch.translator import values
from txtriage_fastswitch.translator.calculations import calculated
from txtriage_fastswitch.translator.expressions import Expressions
from txtriage_fastswitch.translator.program import STANDARD, WORD_BITS, Array, Json, unsupported
from txtriage_fastswitch.translator.stage import HeaderRef, Place, Stage
from txtriage_fastswitch.translator.values import Number, Value

_DROP_PORT = 511
_P4_NAMES = {
    "assign_VL": "assigning varbit fields",
    "assign_header_stack": "assigning whole stacks",
}


def meter_arguments(meter: Json) -> str:
    """The time, and the tokens that the packet takes."""
    return f"burst_us, {'p.received_bytes' if meter['type'] == 'bytes' else 1}"


class Primitives:
    """Writes one action's statements into a stage.

    `settled` holds the registers that nothing writes from here until the packet has left.
    """

    def __init__(
        self, stage: Stage, arguments: Sequence[Value] = (), settled: Container[str] = ()
    ) -> None:
        self._stage = stage
        self._code = stage.code
        self._evaluate = Expressions(stage, arguments)
        self._settled = settled
        self._translators: dict[str, Callable[..., None]] = {
            "assign": self._assign,
            "assign_header": self._assign_header,
            "add_header": self._add_header,
            "remove_header": self._remove_header,
            "push": lambda stack, count: self._shift_stack("push_front", stack, count),
            "pop": lambda stack, count: self._shift_stack("pop_front", stack, count),
            "register_read": self._read_register,
            "register_write": self._write_register,
            "count": self._count,
            "execute_meter": self._execute_meter,
            "modify_field_rng_uniform": self._random,
            "modify_field_with_hash_based_offset": self._hash,
            "mark_to_drop": self._mark_to_drop,
            "truncate": self._truncate,
            "clone_ingress_pkt_to_egress": self._clone,
            "clone_egress_pkt_to_egress": self._clone,
            "resubmit": self._resubmit,
            "recirculate": self._recirculate,
            "exit": lambda: self._code.add("return;"),
        }

    def run(self, primitives: list[Json]) -> None:
        """Translate a list of statements. Those of an `if` in an action are joined by jumps."""
        labels: dict[int, str] = {}
        for index, primitive in enumerate(primitives):
            if index in labels:
                self._code.add(f"{labels[index]}:;")
            op, parameters = primitive["op"], primitive["parameters"]
            if op in ("_jump", "_jump_if_zero"):
                target = min(int(parameters[-1]["value"], 16), len(primitives))
                if target <= index:
                    raise unsupported("loops in actions")
                if target not in labels:
                    labels[target] = self._stage.program.names.new("skip")
                guard = "" if op == "_jump" else f"if (!{self._evaluate.code(parameters[0])}) "
                self._code.add(f"{guard}goto {labels[target]};")
            elif op in self._translators:
                self._translators[op](*parameters)
            else:
                raise (
                    unsupported(_P4_NAMES[op]) if op in _P4_NAMES else unsupported("this call", op)
                )
        if len(primitives) in labels:
            self._code.add(f"{labels[len(primitives)]}:;")

    def _assign(self, target: Json, source: Json) -> None:
        self._stage.write(self._evaluate.place(target), self._evaluate.value(source))

    def _assign_header(self, target: Json, source: Json) -> None:
        to, origin = self._evaluate.header(target), self._evaluate.header(source)
        self._code.add(f"{self._stage.changed(to)} = {origin.code};", to.set_valid(origin.is_valid))

    def _add_header(self, node: Json) -> None:
        header = self._evaluate.header(node)
        with self._code.block(f"if (!{header.is_valid})"):
            self._code.add(f"{self._stage.changed(header)} = {{}};", header.set_valid("true"))
            self._track_length("+=", header)

    def _remove_header(self, node: Json) -> None:
        header = self._evaluate.header(node)
        self._track_length("-=", header)
        self._code.add(header.set_valid("false"))

    def _track_length(self, op: str, header: HeaderRef) -> None:
        program = self._stage.program
        egress_follows = self._stage.name != "egress" or program.clones_in_egress
        if program.reads_packet_length and egress_follows:
            self._stage.written_members.add("egress_bytes")
            self._code.add(f"if ({header.is_valid}) p.egress_bytes {op} {header.code}.bytes();")

    def _shift_stack(self, method: str, node: Json, count: Json) -> None:
        stack = self._stage.program.stacks[node["value"]]
        by = int(count["value"], 16)
        if by < len(stack.elements):
            self._stage.written_members.add(f"hdr.{stack.member}")
        self._code.add(f"p.valid.{stack.member}.{method}(p.hdr.{stack.member}, {by});")

    def _read_register(self, target: Json, name: Json, index: Json) -> None:
        register = self._stage.program.registers[name["value"]]
        place = self._evaluate.place(target)
        cells = self._stage.state(register)
        unchanged = self._stage.stored(self._stage.read(place), register.bits)
        arguments = f"{self._cell(register, index)}, {unchanged}"
        value: Value
        if register.bits <= WORD_BITS:
            value = Number(f"{cells}.read({arguments})", register.bits)
        elif name["value"] in self._settled:
            value = values.viewed(f"{cells}.view({arguments})", register.bits)
        else:
            scratch = self._stage.scratch(register.bits)
            value = values.viewed(f"{cells}.copy({arguments}, {scratch})", register.bits)
        self._stage.write(place, value)

    def _write_register(self, name: Json, index: Json, source: Json) -> None:
        register = self._stage.program.registers[name["value"]]
        value = self._stage.stored(self._evaluate.value(source), register.bits)
        cells = self._stage.state(register)
        self._code.add(f"{cells}.write({self._cell(register, index)}, {value});")

    def _cell(self, register: Array, index: Json) -> str:
        """The arguments that each access to a register starts with."""
        code = self._evaluate.code(index)
        return f"state.{register.held_writes}, {code}" if register.bits > WORD_BITS else code

    def _count(self, name: Json, index: Json) -> None:
        cells = self._stage.state(self._stage.program.counters[name["value"]])
        self._code.add(f"{cells}.count({self._evaluate.code(index)}, p.received_bytes);")

    def _execute_meter(self, name: Json, index: Json, target: Json) -> None:
        program = self._stage.program
        cells = self._stage.state(program.meters[name["value"]])
        arguments = meter_arguments(program.declared_meters[name["value"]])
        self._assign_call(target, f"{cells}.mark", self._evaluate.code(index), arguments)

    def _random(self, target: Json, lowest: Json, highest: Json) -> None:
        self._stage.uses_state = self._stage.uses_random = True
        self._assign_call(target, "random.between", *map(self._evaluate.code, (lowest, highest)))

    def _assign_call(self, target: Json, function: str, *arguments: str) -> None:
        """The function's last argument is what it returns to leave the target as it is."""
        place = self._evaluate.place(target)
        call = f"{function}({', '.join(arguments)}, {self._evaluate.code(target)})"
        self._stage.write(place, Number(call, WORD_BITS))

    def _hash(self, target: Json, base: Json, calculation: Json, size: Json) -> None:
        with calculated(self._stage, calculation["value"]) as result:
            modulus = f"std::max({self._evaluate.code(size)}, 1UL)"
            offset = Number(f"({result.code} % {modulus})", result.bits)
            total = values.binary("+", self._evaluate.value(base), offset)
            self._stage.write(self._evaluate.place(target), total)

    def _mark_to_drop(self, _standard: Json) -> None:
        self._stage.write(Place(STANDARD, "egress_spec"), _DROP_PORT)
        self._stage.write(Place(STANDARD, "mcast_grp"), 0)

    def _truncate(self, length: Json) -> None:
        code = self._evaluate.code(length)
        self._code.add(f"p.truncated_bytes = std::min(p.truncated_bytes, {code});")

    def _clone(self, session: Json, field_list: Json) -> None:
        # BMv2 keeps 15 bits of a session's id.
        session_id = values.truncated(self._evaluate.value(session), 15)
        self._code.add(
            "p.cloning = true;",
            f"p.clone_session = {session_id.code};",
            f"p.clone_field_list = {self._evaluate.code(field_list)};",
        )

    def _resubmit(self, field_list: Json) -> None:
        self._code.add(f"p.resubmit_field_list = {self._evaluate.code(field_list)};")

    def _recirculate(self, field_list: Json) -> None:
        self._code.add(f"p.recirculate_field_list = {self._evaluate.code(field_list)};")
