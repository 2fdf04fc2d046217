"""Tables: how each is declared, filled with its constant entries, and looked up."""

from collections.abc import Iterator, Sequence

from txtriage_fastswitch.translator import values
from txtriage_fastswitch.translator.code import braced, quoted
from txtriage_fastswitch.translator.expressions import Expressions
from txtriage_fastswitch.translator.primitives import meter_arguments
from txtriage_fastswitch.translator.program import STANDARD, WORD_BITS, Json, Program, unsupported
from txtriage_fastswitch.translator.stage import Stage
from txtriage_fastswitch.translator.values import Number, Value

# The value, mask and extent of one field: Match in table.h.
Match = tuple[int, int, int]

KINDS_WITH_PRIORITIES = frozenset({"ternary", "optional", "range"})
_MATCH_KINDS = KINDS_WITH_PRIORITIES | {"exact", "lpm"}

# In the JSON the lowest priority wins, and in P4Runtime the highest.
_FIRST_PRIORITY = 2**31 - 1


def is_plain_call(table: Json) -> bool:
    """Whether the table always does the same, like those that p4c wraps statements in."""
    return not table["key"] and table.get("default_entry", {}).get("action_const", False)


def constant_arguments(entry: Json) -> list[int]:
    return [int(argument, 16) for argument in entry.get("action_data", [])]


class Table:
    """A table that exists at run time."""

    def __init__(self, stage: Stage, table: Json) -> None:
        name = table["name"]
        if table["type"] != "simple":
            raise unsupported("action profiles and selectors", name)
        if table["support_timeout"]:
            raise unsupported("idle timeouts", name)
        self._table = table
        self._program: Program = stage.program
        self._stage = stage
        self.member = self._program.names.new(name.rpartition(".")[2])
        self.actions = [self._program.actions[each] for each in table["action_ids"]]
        self._key = self._pack_key()
        self._most_arguments = max(len(action["runtime_data"]) for action in self.actions)
        self._has_resources = bool(table["with_counters"] or table["direct_meters"])
        if any(bits > WORD_BITS for action in self.actions for bits in parameter_bits(action)):
            raise unsupported("action parameters over 64 bits", name)

    def _pack_key(self) -> list[tuple[int, int, int]]:
        """The width, word and shift of each field."""
        packed: list[tuple[int, int, int]] = []
        word = shift = 0
        for field in self._table["key"]:
            if field["match_type"] not in _MATCH_KINDS:
                raise unsupported(f"{field['match_type']} matches", self._table["name"])
            bits = self._stage.bits(self._stage.place(*field["target"]))
            if bits > WORD_BITS:
                raise unsupported("key fields over 64 bits", self._table["name"])
            if shift + bits > WORD_BITS:
                word, shift = word + 1, 0
            packed.append((bits, word, shift))
            shift += bits
        return packed

    def lookup(self) -> str:
        if not self._key:
            return f"{self.member}.without_key()"
        fields = self._table["key"]
        kinds = {field["match_type"] for field in fields}
        method = "ranged" if "range" in kinds else "exact" if kinds == {"exact"} else "masked"
        key = [self._stage.read(self._stage.place(*field["target"])) for field in fields]
        return self._call_with_key(method, key)

    def use_direct_resources(self, entry: str) -> None:
        """As in BMv2, a hit counts and is metered before its action runs, whichever that is."""
        if not self._has_resources:
            return
        stage, resources = self._stage, f"{entry}.resources({self._most_arguments})"
        with stage.code.block(f"if ({entry}.hit)"):
            if self._table["with_counters"]:
                stage.code.add(f"{resources}.count.add(p.received_bytes);")
            if name := self._table["direct_meters"]:
                meter = self._program.declared_meters[name]
                colour = Number(f"uint64_t{{{resources}.meter.mark({meter_arguments(meter)})}}", 2)
                stage.write(stage.place(*meter["result_target"]), colour)

    def prefetch(self, stage: Stage) -> None:
        """Have `stage` start to load the table's rows, if the parser has found which they are."""
        sources = [self._source_of(field["target"]) for field in self._table["key"]]
        read = [name for source in sources for name in _fields_in(source)]
        scalars = self._program.scalars
        written = self._stage.written_scalars
        if not read or any(name[0] == STANDARD or scalars.get(name) in written for name in read):
            return
        headers = [name[0] for name in read if name not in scalars]
        valid = (
            " && ".join(dict.fromkeys(stage.header(name).is_valid for name in headers)) or "true"
        )
        evaluate = Expressions(stage)
        widths = [bits for bits, _, _ in self._key]
        key = list(map(values.truncated, map(evaluate.value, sources), widths))
        stage.code.add(f"if ({valid}) {self._call_with_key('prefetch', key)};")

    def _source_of(self, target: list[str]) -> Json:
        """The field, or the expression that p4c has put in a temporary to make a key of it."""
        field = {"type": "field", "value": target}
        assigned = [
            statement["parameters"][1]
            for action in self._program.actions.values()
            for statement in action["primitives"]
            if statement["op"] == "assign" and statement["parameters"][0] == field
            if not action["runtime_data"]
        ]
        is_temporary = tuple(target) in self._program.scalars and len(assigned) == 1
        return dict(assigned[0]) if is_temporary else field

    def _call_with_key(self, method: str, key: Sequence[Value]) -> str:
        words: dict[int, Value] = {}
        for field, whole, (_, word, shift) in zip(self._table["key"], key, self._key, strict=True):
            value = (
                values.binary("&", whole, int(field["mask"], 16)) if field.get("mask") else whole
            )
            value = values.binary("<<", value, shift)
            words[word] = values.binary("|", words[word], value) if word in words else value
        packed = braced(values.exact(word).code for word in words.values())
        arguments = self._most_arguments + self._has_resources
        return f"{self.member}.{method}<{len(words)}, {arguments}>({packed})"

    def declaration(self) -> list[str]:
        actions = [
            braced([quoted(action["name"]), braced(parameter_bits(action))])
            for action in self.actions
        ]
        size = max(int(self._table["max_size"]), len(self._table.get("entries", [])))
        return [
            f"Table {self.member}{{",
            f"    {quoted(self._table['name'])},",
            f"    {braced(map(braced, self._key))},",
            f"    {braced(actions)},",
            f"    {size},",
            f"    {str(self._has_resources).lower()}}};",
        ]

    def initial_contents(self) -> list[str]:
        lines = [f"{self.member}.set_default({self._call(self._table['default_entry'])});"]
        widths = [bits for bits, _, _ in self._key]
        for key, priority, call in constant_entries(self._table, widths):
            matches = braced("Match" + braced(f"{part:#x}UL" for part in match) for match in key)
            lines.append(f"{self.member}.write({matches}, {self._call(call)}, {priority});")
        return lines

    def _call(self, entry: Json) -> str:
        arguments = braced(values.exact(each).code for each in constant_arguments(entry))
        return braced([quoted(self._program.actions[entry["action_id"]]["name"]), arguments])


def _fields_in(node: object) -> Iterator[tuple[str, str]]:
    """Those that an expression reads by name."""
    if isinstance(node, dict):
        if node.get("type") == "field" and isinstance(node["value"][0], str):
            yield node["value"][0], node["value"][1]
        for part in node.values():
            yield from _fields_in(part)


def parameter_bits(action: Json) -> list[int]:
    return [int(parameter["bitwidth"]) for parameter in action["runtime_data"]]


def constant_entries(
    table: Json, widths: list[int]
) -> Iterator[tuple[tuple[Match, ...], int, Json]]:
    """The key, the priority and the action of each entry in the P4 source."""
    has_priorities = any(field["match_type"] in KINDS_WITH_PRIORITIES for field in table["key"])
    for entry in table.get("entries", []):
        key = tuple(_match(*each) for each in zip(entry["match_key"], widths, strict=True))
        priority = _FIRST_PRIORITY - int(entry["priority"]) if has_priorities else 0
        yield key, priority, entry["action_entry"]


def range_match(low: int, high: int, bits: int) -> Match:
    """The range of all values is the same as no match on the field."""
    mask = values.ones(bits)
    return (0, 0, 0) if high - low == mask else (low, mask, high - low)


def _match(field: Json, bits: int) -> Match:
    mask = values.ones(bits)
    if field["match_type"] == "range":
        low, high = int(field["start"], 16), int(field["end"], 16)
        if not 0 <= low <= high <= mask:
            raise unsupported("empty ranges", f"{low} to {high}")
        return range_match(low, high, bits)
    if field["match_type"] == "lpm":
        mask -= values.ones(bits - int(field["prefix_length"]))
    elif "mask" in field:
        mask &= int(field["mask"], 16)
    return int(field["key"], 16) & mask, mask, 0
