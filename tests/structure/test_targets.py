"""A target is one object: a new one needs no other change, and nothing asks for one by name."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
from sources import python_sources

from txtriage_control.targets import TARGETS

# Its file, and its place in the list.
WITH_A_NEW_TARGET = """
import sys
from dataclasses import replace
from txtriage_control import targets

limits = replace(targets.BMV2.limits, name="the abacus", batch_sizes=(9, 6, 3))
targets.TARGETS["abacus"] = replace(
    targets.BMV2, name="abacus", limits=limits, shortest_tick_us=77_000, find=lambda: "on the desk"
)

from txtriage_cli.main import main
sys.exit(main())
"""


def test_a_new_target_is_known_to_files_and_flags(tmp_path):
    def txtriage(line):
        command = [sys.executable, "-c", WITH_A_NEW_TARGET, *line.split()]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    (tmp_path / "lab.yaml").write_text("switch: {target: Abacus}\npolicy: {entry_bytes: 32}")
    checked = json.loads(txtriage("check lab.yaml --json -").stdout)
    assert [queue["batch_size"] for queue in checked["queues"]] == [6]
    assert checked["tick_us"] == 77_000
    assert [host["kind"] for host in checked["deployment"]["hosts"]] == ["socket"] * 3

    refused = txtriage("bench --switch abacus --batch 10")
    assert refused.returncode == 2 and "too large for the abacus" in refused.stderr


def decisions_by_target(source):
    """The lines that compare with a target or its name, or look something up by either."""
    titles = {target.limits.name.split()[0] for target in TARGETS.values()} - {"the"}
    objects = {name.upper() for name in TARGETS}

    def names_one(node):
        return any(
            (isinstance(part, ast.Constant) and part.value in {*TARGETS, *titles})
            or getattr(part, "id", getattr(part, "attr", None)) in objects
            for part in ast.walk(node)
        )

    def decides(node):
        match node:
            case ast.Compare() | ast.MatchValue():
                return names_one(node)
            case ast.Call(func=ast.Attribute(attr="startswith" | "endswith")):
                return names_one(node)
            case ast.Dict(keys=items) | ast.List(items) | ast.Set(items) | ast.Tuple(items):
                names = [item for item in items if isinstance(item, ast.Constant)]
                return any(name.value in TARGETS for name in names)
        return False

    return sorted({node.lineno for node in ast.walk(ast.parse(source)) if decides(node)})


@pytest.mark.parametrize(
    "source",
    [
        'switch.target != "embedded"',
        'name in ("tofino", "tofino2")',
        '{"bmv2": 48}.get(name)',
        'click.Choice(["embedded", "bmv2"])',
        'limits.name.startswith("Tofino")',
        "target is bmv2.BMV2",
        'match name:\n case "tofino2": pass',
    ],
)
def test_the_scan_sees_each_way_to_ask(source):
    assert decisions_by_target(source)


def test_nothing_asks_for_a_target_by_name():
    # The first has the names of the compiler's targets, and the second compares two switches.
    apart = {Path("p4src/compile_tna.py"), Path("ptf-tests/compare_cpu.py")}
    asking = {
        str(path): lines
        for path, source in python_sources().items()
        if path not in apart and (lines := decisions_by_target(source))
    }
    assert asking == {}
