"""The parser, as a label for each state, and the deparser."""

from txtriage_fastswitch.translator import values
from txtriage_fastswitch.translator.calculations import update_checksums, verify_checksums
from txtriage_fastswitch.translator.expressions import Expressions
from txtriage_fastswitch.translator.primitives import Primitives
from txtriage_fastswitch.translator.program import Json, Program, unsupported
from txtriage_fastswitch.translator.stage import HeaderRef, Stage
from txtriage_fastswitch.translator.values import Value


def translate_parser(program: Program) -> Stage:
    return _Parser(program).translate()


class _Parser:
    def __init__(self, program: Program) -> None:
        self._parser = program.document["parsers"][0]
        self._states = {state["name"]: state for state in self._parser["parse_states"]}
        self._labels = {name: program.names.new(f"state.{name}") for name in self._states}
        self._errors = program.errors
        self._stage = Stage("parse", program)
        self._code = self._stage.code
        self._evaluate = Expressions(self._stage)

    def translate(self) -> Stage:
        self._code.add(
            "View at = p.payload;",
            "const auto lacks = [&, end = p.end](uint64_t n) { return uint64_t(end - at) < n; };",
            f"uint64_t error = {self._errors['NoError']};",
            self._goto(self._parser["init_state"]),
        )
        for name, state in self._states.items():
            self._stage.in_loop = self._is_in_loop(name)
            if self._stage.in_loop and not any(map(_extracts_to_stack, self._loop_of(name))):
                raise unsupported("parser loops that fill no header stack", name)
            with self._code.block(f"{self._labels[name]}:"):
                for operation in state["parser_ops"]:
                    self._operation(operation["op"], operation["parameters"])
                self._select(state)
        self._stage.in_loop = False
        self._code.add("accept:", "p.payload = at;", "p.standard.parser_error = error;")
        verify_checksums(self._stage)
        return self._stage

    def _reachable(self, origin: str) -> set[str]:
        found: set[str] = set()
        waiting = [origin]
        while waiting:
            following = {each["next_state"] for each in self._states[waiting.pop()]["transitions"]}
            waiting += following - found - {None}
            found |= following - {None}
        return found

    def _is_in_loop(self, name: str) -> bool:
        return name in self._reachable(name)

    def _loop_of(self, name: str) -> list[Json]:
        return [
            self._states[each] for each in self._reachable(name) if name in self._reachable(each)
        ]

    def _goto(self, state: str | None) -> str:
        return f"goto {self._labels[state] if state else 'accept'};"

    def _fail_if(self, condition: str, error: str) -> None:
        code = self._errors.get(error, error)
        note = f"  // {error}" if error in self._errors else ""
        self._code.add(f"if ({condition}) [[unlikely]] {{ error = {code}; goto accept; }}{note}")

    def _operation(self, op: str, parameters: list[Json]) -> None:
        match op:
            case "extract" | "extract_VL":
                self._extract(*parameters)
            case "set":
                self._stage.write(self._evaluate.place(parameters[0]), self._value(parameters[1]))
            case "verify":
                condition, error = map(self._evaluate.code, parameters)
                self._fail_if(f"!{condition}", error)
            case "advance":
                count = self._bytes_in(parameters[0])
                self._fail_if(f"lacks({count})", "PacketTooShort")
                self._code.add(f"at += {count};")
            case "primitive":
                Primitives(self._stage).run(parameters)
            case _:
                raise unsupported("this parser operation", op)

    def _bytes_in(self, bits: Json) -> str:
        code = self._evaluate.code(bits)
        self._fail_if(f"{code} % 8 != 0", "ParserInvalidArgument")
        return f"{code} / 8"

    def _value(self, node: Json) -> Value:
        if node["type"] != "lookahead":
            return self._evaluate.value(node)
        offset, bits = map(int, node["value"])
        self._fail_if(f"lacks({(offset + bits + 7) // 8})", "PacketTooShort")
        return values.viewed("at", bits, offset)

    def _extract(self, target: Json, varbit_bits: Json | None = None) -> None:
        if target["type"] == "regular":
            self._extract_header(self._stage.header(target["value"]), varbit_bits)
            return
        stack = self._stage.program.stacks[target["value"]]
        next_index = f"p.valid.{stack.member}.next"
        self._fail_if(f"{next_index} >= {len(stack.elements)}", "StackOutOfBounds")
        self._extract_header(self._stage.element(stack, next_index), varbit_bits)
        self._code.add(f"++{next_index};")

    def _extract_header(self, header: HeaderRef, varbit_bits: Json | None) -> None:
        count, arguments = str(header.type.fixed_bytes), "at"
        if varbit_bits:
            varbit_bytes = self._bytes_in(varbit_bits)
            count, arguments = f"{count} + {varbit_bytes}", f"at, {varbit_bytes}"
        self._fail_if(f"lacks({count})", "PacketTooShort")
        if varbit_bits:
            self._fail_if(f"{count} > {header.type.max_bytes}", "HeaderTooShort")
        self._code.add(f"at = {header.code}.extract({arguments});", header.set_valid("true"))

    def _select(self, state: Json) -> None:
        keys = [(self._value(key), self._key_bits(key)) for key in state["transition_key"]]
        for transition in state["transitions"]:
            if transition.get("type") == "default" or transition["value"] == "default":
                self._code.add(self._goto(transition["next_state"]))
                return
            self._code.add(
                f"if ({_matches(keys, transition)}) {self._goto(transition['next_state'])}"
            )
        self._code.add(self._goto(None))

    def _key_bits(self, key: Json) -> int:
        if key["type"] == "lookahead":
            return int(key["value"][1])
        return self._stage.bits(self._evaluate.place(key))


def _extracts_to_stack(state: Json) -> bool:
    return any(
        each["op"].startswith("extract") and each["parameters"][0]["type"] == "stack"
        for each in state["parser_ops"]
    )


def _matches(keys: list[tuple[Value, int]], transition: Json) -> str:
    """The transition's value and mask hold all keys in a row, each padded to whole bytes."""
    wanted = int(transition["value"], 16)
    mask = int(transition["mask"], 16) if transition["mask"] else -1
    tests: list[str] = []
    for key, bits in reversed(keys):
        if key_mask := mask & values.ones(bits):
            test = values.binary("==", values.binary("&", key, key_mask), wanted & key_mask)
            tests.insert(0, values.exact(test).code)
        padded_bits = -(-bits // 8) * 8
        wanted, mask = wanted >> padded_bits, mask >> padded_bits
    return " && ".join(tests) or "true"


def translate_deparser(program: Program) -> Stage:
    stage = Stage("deparse", program)
    update_checksums(stage)
    deparser = program.document["deparsers"][0]
    if deparser.get("primitives"):
        raise unsupported("statements other than emit in the deparser")
    order = list(deparser["order"])
    while order:
        stack, _ = program.elements.get(order[0], (None, 0))
        if stack and order[: len(stack.elements)] == stack.elements:
            stage.code.add(f"to = p.valid.{stack.member}.emit(p.hdr.{stack.member}, to);")
            del order[: len(stack.elements)]
        else:
            header = stage.header(order.pop(0))
            stage.code.add(f"if ({header.is_valid}) to = {header.code}.emit(to);")
    stage.code.add("return to;")
    return stage
