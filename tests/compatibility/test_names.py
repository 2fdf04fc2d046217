"""Every released name, parameter, flag, key and header is still there."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from txtriage_control import load_deployment, load_policy

HERE = Path(__file__).parent
RELEASES = sorted(HERE.glob("released/surface-*.json"))


def takes_every_call(now, then):
    def bare(parameter):
        return parameter.strip("*=")

    by_position = [bare(one) for one in then if one[0] != "*"]
    optional = {bare(one) for one in now if one.endswith("=")}
    required = {bare(one) for one in then if not one.endswith("=")}
    return [bare(one) for one in now if one[0] != "*"][: len(by_position)] == by_position and set(
        map(bare, then)
    ) <= set(map(bare, now)) <= optional | required


def breaks(now, then):
    lost = [name for kind in then for name in then[kind] if name not in now[kind]]
    changed = [
        f"{name}{parameters} became {now['python'][name]}"
        for name, parameters in then["python"].items()
        if name not in lost and not takes_every_call(now["python"][name], parameters)
    ]
    return lost + changed


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_released_is_gone(release, installation):
    argv = [sys.executable, HERE / "surface.py", installation()]
    now = json.loads(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout)
    assert breaks(now, json.loads(release.read_text())) == []


@pytest.mark.parametrize(
    ("parameters", "broken"),
    [
        (["a", "b=", "c=", "*k=", "*j="], False),
        (["a=", "b=", "k="], False),
        (["b=", "a", "*k="], True),
        (["a", "b", "*k="], True),
        (["a", "*b=", "*k="], True),
        (["a", "b="], True),
        (["a", "b=", "*k=", "*j"], True),
        (None, True),
    ],
)
def test_the_comparison_notices_a_break(parameters, broken):
    now = {"python": {"f": parameters} if parameters else {}}
    assert bool(breaks(now, {"python": {"f": ["a", "b=", "*k="]}})) == broken


def test_released_files_mean_what_they_did():
    hosts = load_deployment(HERE / "released/three-hosts.yaml")
    assert (hosts.switch.target, len(hosts.hosts), hosts.is_emulated) == ("tofino", 3, False)
    assert load_deployment(HERE / "released/contended-tpcc.yaml").workload.name == "tpcc"
    assert load_policy(HERE / "released/tpcc-priorities.yaml").rules[1].priority == 2
