"""`txtriage.lab`, with the programs of docs/lab.md run as they are written there."""

import ast
import csv
import io
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from txtriage import lab

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/lab.md").read_text()
SWEEP, SEVERAL, CLASSES = re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture
def rows_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(program):
        exec(program, names := {})
        return names["rows"]

    return run


@pytest.mark.emulated
def test_a_sweep_gives_flat_rows_with_latency_and_measures_the_baseline_once(rows_of, tmp_path):
    rows = rows_of(SWEEP)
    sizes = [(row["rung"], row["batch"]) for row in rows]
    assert sizes == [("udp", None), ("batch", 1), ("batch", 4), ("batch", 16)]
    for row in rows:
        assert set(row) == set(lab.Row.__annotations__)
        assert all(isinstance(value, str | int | float | None) for value in row.values())
        assert 0 < row["p50_us"] <= row["p99_us"]
        assert (row["batch"] or 1) / 4 < row["txns_per_packet"] <= (row["batch"] or 1)
    assert {row["procedure"] for row in rows.by_procedure} == {"read", "update"}
    assert (tmp_path / "gain.pdf").read_bytes().startswith(b"%PDF")
    csv.DictWriter(io.StringIO(), rows[0]).writerows(rows)


@pytest.mark.emulated
def test_one_deployment_serves_several_sweeps(rows_of, tmp_path):
    rows = rows_of(SEVERAL)
    assert [(row["rung"], row["window"]) for row in rows] == [("udp", None), ("mine", 1)] * 2
    assert rows[2]["rate"] == pytest.approx(5 * rows[0]["rate"])
    assert "<svg" in (tmp_path / "latency.svg").read_text()


@pytest.mark.emulated
def test_each_class_has_its_own_mix_and_rate(rows_of):
    rows = rows_of(CLASSES)
    called = [(row["client_class"], row["procedure"]) for row in rows.by_procedure]
    assert called == [("gold", "read"), ("bulk", "read"), ("bulk", "update")]
    gold, bulk = rows.by_class
    assert gold["txn_per_s"] == pytest.approx(2000, rel=0.5) and bulk["txn_per_s"] > 0
    loads = [(row["clients"], row["in_flight"], row["rate"]) for row in rows.by_procedure]
    assert loads == [(16, None, 2000), (64, 512, None), (64, 512, None)]
    assert (gold["rate"], bulk["in_flight_per_client"]) == (2000, 8)
    assert gold["p99_us"] == rows.by_procedure[0]["p99_us"] > 0


@pytest.mark.emulated
def test_points_have_loads_of_their_own_and_a_bad_one_leaves_the_lab_running():
    # With so many accounts, most are still empty when a post tries to overdraw them.
    with lab.start("ledger", options={"accounts": 100_000}, quiet=True) as running:
        with pytest.raises(lab.InputError, match="not started for 9,000 `clients`"):
            running.sweep(clients=9000)
        with pytest.raises(lab.InputError, match="gold has no host"):
            running.compare({"a": lab.Point("udp", classes=[lab.ClientClass(name="gold")])})
        points = {
            "alone": lab.Point("udp", clients=2, in_flight=32),
            "bundled": lab.Point("udp", clients=1, in_flight=16, pipelined=True),
        }
        alone, bundled = running.compare(points, seconds=0.2, rounds=1, paced=False)
        assert running.resident_bytes("server") > 1 << 20
    assert (alone["clients"], bundled["clients"]) == (2, 1)
    assert alone["txns_per_packet"] <= 1 < bundled["txns_per_packet"]
    assert bundled["gain"] == pytest.approx(bundled["txn_per_s"] / alone["txn_per_s"])
    assert 0 < alone["rolled_back"] < alone["completed"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"rungs": ["bacth"]}, "Did you mean `batch`"),
        ({"rungs": []}, "at least one rung"),
        ({"rungs": lab.Policy()}, "needs a name"),
        ({"rungs": ["udp", lab.Policy()]}, "needs a name"),
        ({"rungs": {"a": lab.Point("udp")}}, "a rung's name or a Policy"),
        ({"classes": [{"name": "a"}]}, "list of ClientClass"),
        ({"classes": lab.ClientClass(name="a")}, "list of ClientClass"),
        ({"batch": [4, 999]}, "largest legal batch"),
        ({"batch": []}, "empty list"),
        ({"clients": "64"}, "whole number"),
        ({"clients": [8, 20_000]}, "holds 16,384"),
        ({"clients": [1, 8], "in_flight": 64}, "at most 32"),
        ({"rate": float("nan")}, "above 0"),
        ({"rate": 10, "in_flight": 10}, "Give one"),
        ({"options": {"recrods": 5}}, "recrods"),
        ({"classes": [lab.ClientClass(name="a")], "rate": 5}, "load of its own"),
        ({"classes": [lab.ClientClass(name="a")] * 2}, "Two classes"),
        ({"classes": [lab.ClientClass(name="server")]}, "the server's host"),
        ({"classes": [lab.ClientClass(name="a", ip="10.0.0.2")]}, "already taken"),
        ({"classes": [lab.ClientClass(name="a", mix={"raed": 1})]}, "Did you mean `read`"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(settings, complaint, monkeypatch):
    monkeypatch.delattr(lab, "launcher_for")
    with pytest.raises(lab.InputError, match=complaint):
        lab.sweep("ycsb", **settings)


def test_wrong_results_give_no_rows(monkeypatch):
    monkeypatch.setattr(lab, "_running", lambda *_: nullcontext((None, None)))
    monkeypatch.setattr(lab, "bench_together", lambda *_, **__: [{"violations": ["2 were wrong."]}])
    with pytest.raises(lab.TxtriageError, match="2 were wrong"):
        lab.sweep("ycsb")


def test_the_client_does_not_load_the_lab():
    program = "import sys, txtriage; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "txtriage" in loaded and {"txtriage.lab", "txtriage_experiments"}.isdisjoint(loaded)


def test_the_page_names_everything_that_the_lab_offers():
    code = " ".join(re.findall(r"`[^`\n]+`", PAGE))
    assert {*lab.__all__, *lab.PartRow.__annotations__} - set(re.findall(r"\w+", code)) <= {
        f"{column}_{end}" for column in ("p50_us", "p99_us") for end in ("low", "high")
    }


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/experiments/*.py")), ids=lambda p: p.name
)
def test_an_example_experiment_uses_only_the_labs_public_names(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    imports = [ast.unparse(one) for one in nodes if isinstance(one, ast.Import | ast.ImportFrom)]
    assert [line for line in imports if "txtriage" in line] == ["from txtriage import lab"]
    used = {n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "lab"}
    assert used and used <= set(lab.__all__)
