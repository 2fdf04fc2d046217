"""The JSON's expressions, as values, places and headers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from txtriage_fastswitch.translator import values
from txtriage_fastswitch.translator.program import Json, unsupported
from txtriage_fastswitch.translator.stage import HeaderRef, Place, Stage
from txtriage_fastswitch.translator.values import Number, Value


def _unwrapped(node: Json) -> Json:
    """The operation or leaf inside any number of {"type": "expression"}."""
    while node.get("type") == "expression":
        node = node["value"]
    return node


@dataclass
class Expressions:
    """Evaluates within a stage, with the arguments of the action that is running."""

    stage: Stage
    arguments: Sequence[Value] = ()

    def value(self, node: Json) -> Value:
        node = _unwrapped(node)
        match node.get("type") or node["op"]:
            case "hexstr":
                return int(node["value"], 16)
            case "bool":
                return int(bool(node["value"]))
            case "runtime_data" | "local":
                return self.arguments[int(node["value"])]
            case "field" | "stack_field" | "access_field":
                return self.stage.read(self.place(node))
            case _ if "op" in node:
                return self._operation(node)
        raise unsupported("this kind of operand", node["type"])

    def code(self, node: Json) -> str:
        """C++ for an index, a length or another value that must fit a word."""
        return values.exact(self.value(node)).code

    def condition(self, node: Json) -> str:
        """C++ in parentheses."""
        code = self.code(node)
        return code if code.startswith("(") else f"({code})"

    def place(self, node: Json) -> Place:
        node = _unwrapped(node)
        if node.get("op") == "access_field":
            header = self.header(node["left"])
            return Place(header, [*header.type.fields, "$valid$"][int(node["right"])])
        holder, name = node["value"]
        if node["type"] == "stack_field":
            stack = self.stage.program.stacks[holder]
            return Place(self.stage.element(stack, f"p.valid.{stack.member}.next - 1"), name)
        if isinstance(holder, dict):  # p4c's way to ask whether stack[i] is valid.
            return Place(self.header(holder), name)
        return self.stage.place(holder, name)

    def header(self, node: Json) -> HeaderRef:
        node = _unwrapped(node)
        if node.get("op") == "dereference_header_stack":
            stack = self.stage.program.stacks[node["left"]["value"]]
            return self.stage.element(stack, self.code(node["right"]))
        return self.stage.header(node["value"])

    def _operation(self, node: Json) -> Value:
        left, right = node["left"], node["right"]
        match node["op"]:
            case "d2b":
                code = self.code(right)
                was_bool = re.fullmatch(r"uint64_t\{([^{}]*)\}", code)
                return Number(was_bool[1] if was_bool else f"({code} != 0)", 1)
            case "b2d":
                return Number(f"uint64_t{{{self.code(right)}}}", 1)
            case "not":
                return Number(f"(!{self.code(right)})", 1)
            case "~":
                return values.binary("-", -1, self.value(right))
            case "?":
                return values.choice(self.value(node["cond"]), self.value(left), self.value(right))
            case "usat_cast":
                return self._saturating(_unwrapped(left), int(right["value"], 16))
            case "last_stack_index" | "size_stack" as op:
                stack = self.stage.program.stacks[right["value"]]
                size = Number(f"p.valid.{stack.member}.next", 8)
                return size if op == "size_stack" else values.binary("-", size, 1)
            case "two_comp_mod" | "sat_cast":
                raise unsupported("signed integers")
            case op if left is None:
                raise unsupported("this operator", op)
        return values.binary(node["op"], self.value(left), self.value(right))

    def _saturating(self, operation: Json, bits: int) -> Value:
        operands = f"{self.code(operation['left'])}, {self.code(operation['right'])}"
        if operation["op"] == "+":
            return values.exact(Number(f"saturating_add({operands}, {bits})", bits))
        return values.exact(Number(f"saturating_subtract({operands})", bits))
