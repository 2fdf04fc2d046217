"""An error's text is for people. Programs go by its class, its code or its fields."""

import ast

import pytest
from sources import python_sources


def searches_of_errors(source):
    """The lines that compare or search `str(error)`, in a handler that has caught `error`."""

    def has_text(node, caught):
        return any(ast.unparse(part) == f"str({caught})" for part in ast.walk(node))

    def searches(node):
        match node:
            case ast.Compare() | ast.Call(func=ast.Attribute(value=ast.Name("re"))):
                return True
            case ast.Call(func=ast.Attribute(attr="startswith" | "endswith" | "find")):
                return True
        return False

    return [
        node.lineno
        for handler in ast.walk(ast.parse(source))
        if isinstance(handler, ast.ExceptHandler) and handler.name
        for node in ast.walk(handler)
        if searches(node) and has_text(node, handler.name)
    ]


@pytest.mark.parametrize(
    "decision", ['"busy" in str(e)', 're.findall("x", str(e))', 'str(e).lower().startswith("no")']
)
def test_the_scan_sees_each_way_to_search(decision):
    assert searches_of_errors(f"try: pass\nexcept OSError as e: {decision}") == [2]


def test_no_decision_is_taken_by_an_errors_text():
    found = {str(path): searches_of_errors(source) for path, source in python_sources().items()}
    assert {path: lines for path, lines in found.items() if lines} == {}
