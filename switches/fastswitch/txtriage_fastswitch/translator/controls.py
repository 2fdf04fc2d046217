"""Ingress and egress. p4c's graph of tables and conditions becomes nested C++ statements again."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from txtriage_fastswitch.translator.code import printable
from txtriage_fastswitch.translator.expressions import Expressions
from txtriage_fastswitch.translator.primitives import Primitives
from txtriage_fastswitch.translator.program import Json, Program
from txtriage_fastswitch.translator.stage import Stage
from txtriage_fastswitch.translator.tables import (
    Table,
    constant_arguments,
    is_plain_call,
    parameter_bits,
)
from txtriage_fastswitch.translator.values import Number, Value

# A table or condition by name. None is the end of the control.
Node = str | None


class Control:
    """`written_later` names the registers that may be written after this stage."""

    def __init__(self, program: Program, name: str, written_later: frozenset[str]) -> None:
        pipeline = program.pipelines[name]
        self._program = program
        self._nodes = {each["name"]: each for each in pipeline["tables"] + pipeline["conditionals"]}
        self.stage = Stage(name, program)
        self._code = self.stage.code
        self.tables = {
            table["name"]: Table(self.stage, table)
            for table in pipeline["tables"]
            if not is_plain_call(table)
        }

        # For each node: where its branches meet again, and the registers written from it onwards.
        self._joins: dict[Node, Node] = {}
        self._depths: dict[Node, int] = {None: 0}
        self._written: dict[Node, frozenset[str]] = {None: written_later}
        graph = {node: self._successors(node) for node in self._nodes}
        for node in TopologicalSorter[Node](dict(graph.items())).static_order():
            if node is not None:
                self._analyse(node, graph[node])

        self.written_registers = self._written[pipeline["init_table"]]
        self._run(pipeline["init_table"], until=None)

    def _successors(self, name: str) -> list[Node]:
        node = self._nodes[name]
        if "expression" in node:
            return [node["true_next"], node["false_next"]]
        following = node["next_tables"]
        if "__HIT__" in following or "__MISS__" in following:
            return [following.get("__HIT__"), following.get("__MISS__")]
        actions = [self._program.actions[each]["name"] for each in node["action_ids"]]
        return [following.get(action, node["base_default_next"]) for action in actions]

    def _analyse(self, node: str, successors: list[Node]) -> None:
        branches = set(successors)
        while len(branches) > 1:
            deepest = max(branches, key=self._depths.__getitem__)
            branches = branches - {deepest} | {self._joins[deepest]}
        self._joins[node] = branches.pop()
        self._depths[node] = self._depths[self._joins[node]] + 1
        self._written[node] = frozenset(
            primitive["parameters"][0]["value"]
            for action_id in self._nodes[node].get("action_ids", [])
            for primitive in self._program.actions[action_id]["primitives"]
            if primitive["op"] == "register_write"
        ).union(*(self._written[each] for each in successors))

    def _run(self, name: Node, until: Node) -> None:
        while name is not None and name != until:
            node = self._nodes[name]
            if "expression" in node:
                self._branch(name, Expressions(self.stage).condition(node["expression"]))
            elif name in self.tables:
                self._apply(name, self.tables[name])
            else:
                self._call_default(name)
            name = self._joins[name]

    def _branch(self, name: str, condition: str) -> None:
        (then, otherwise), join = self._successors(name), self._joins[name]
        if then == join:
            then, otherwise, condition = otherwise, then, f"(!{condition})"
        if then != join:
            with self._code.block(f"if {condition}"):
                self._run(then, join)
        if otherwise != join:
            with self._code.block("else"):
                self._run(otherwise, join)

    def _call_default(self, name: str) -> None:
        table = self._nodes[name]
        entry = table["default_entry"]
        self._call(name, self._program.actions[entry["action_id"]], constant_arguments(entry))
        taken = -1 if _tests_hit(table) else table["action_ids"].index(entry["action_id"])
        self._run(self._successors(name)[taken], self._joins[name])

    def _apply(self, name: str, table: Table) -> None:
        entry = self._program.names.new(f"{table.member}entry")
        tests_hit = _tests_hit(self._nodes[name])
        self._code.add(f"const auto {entry} = {table.lookup()};")
        table.use_direct_resources(entry)
        with self._code.block(f"switch ({entry}.action())"):
            for index, action in enumerate(table.actions):
                label = "default" if index == len(table.actions) - 1 else f"case {index}"
                with self._code.block(f"{label}:"):
                    self._code.add(f"// {printable(action['name'])}")
                    widths = enumerate(parameter_bits(action))
                    self._call(
                        name, action, [Number(f"{entry}.argument({i})", n) for i, n in widths]
                    )
                    if not tests_hit:
                        self._run(self._successors(name)[index], self._joins[name])
                    self._code.add("break;")
        if tests_hit:
            self._branch(name, f"({entry}.hit)")

    def _call(self, name: str, action: Json, arguments: Sequence[Value]) -> None:
        settled = self._program.registers.keys() - self._written[name]
        Primitives(self.stage, arguments, settled).run(action["primitives"])


def _tests_hit(table: Json) -> bool:
    return "__HIT__" in table["next_tables"] or "__MISS__" in table["next_tables"]
