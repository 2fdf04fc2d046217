import json
import subprocess
import sys

import pytest

from txtriage_mininet.privilege import has_root

needs_root = pytest.mark.skipif(not has_root(), reason="an emulated network needs root or sudo")

NUMBERS = {"txn_per_s", "p50_us", "p99_us", "p999_us", "server_cpu_us_per_txn"}
NUMBERS |= {"txns_per_packet", "on_core_share", "aborts_per_s", "retries"}


def bench(*arguments, cwd=None):
    command = [sys.executable, "-m", "txtriage_cli", "bench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=300)


def measured(*arguments, cwd=None):
    done = bench(*arguments, "--seconds", "0.2", "--json", "-", cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@needs_root
def test_ycsb_reports_every_field_for_rungs_and_policy_files(tmp_path):
    hostile = "<b>$x$[red]"
    (tmp_path / f"{hostile}.yaml").write_text("policy: {batching: adaptive, window: 1}")
    flags = ("--rungs", "local,udp,batch", "--policy", f"{hostile}.yaml", "--report", "page.html")
    flags += ("--breakdown", "--pcap", "packets.pcapng")
    result = measured("ycsb", "--records", 1000, "--batch", 13, *flags, cwd=tmp_path)

    rungs = result["rungs"]
    assert list(rungs) == ["local", "udp", "batch", hostile] and result["consistent"] is True
    for name in ("udp", "batch", hostile):
        assert all(rungs[name][field] >= 0 for field in NUMBERS)
        assert rungs[name]["mix"]["read"] == pytest.approx(0.8, abs=0.1)
        assert rungs[name]["breakdown_us"]["execution"] > 0
        assert rungs[name]["failed"] == rungs[name]["unknown"] == 0
    assert rungs["local"]["txn_per_s"] > 0 and rungs["local"]["p50_us"] is None
    assert rungs["udp"]["txns_per_packet"] <= 1 and "inline" not in rungs["udp"]["ways"]
    assert 2 < rungs["batch"]["txns_per_packet"] <= 13
    assert set(rungs["batch"]["drains"]) <= {"full", "ticked"}
    assert "released" in rungs[hostile]["drains"]

    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;$x$[red]" in page
    assert page.count('src="data:image/svg') == page.count("src=") == 4
    assert (tmp_path / "packets.pcapng").stat().st_size > 100_000


@needs_root
def test_tpcc_runs_in_a_tofinos_narrow_entries_with_arguments_from_a_seed():
    result = measured("tpcc", "--limits", "tofino", "--args", "seed", "--rungs", "batch")
    batch = result["rungs"]["batch"]
    assert result["consistent"] and batch["ways"]["inline"] > 0.9
    assert {(queue["batch_size"], queue["entry_bytes"]) for queue in batch["queues"]} == {(13, 12)}
    assert batch["tpmc"] == pytest.approx(60 * 0.45 * batch["txn_per_s"], rel=0.2)
    assert any("from a seed" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["ycsb", "--batch", "33"], "32"),
        (["ycsb", "--rungs", "udp,bacth"], "Did you mean `batch`?"),
        (["ycsb", "--seconds", "nan"], "not a number"),
        (["ycsb", "--json", "/no/such/folder/out.json"], "does not exist"),
        (["ycsb", "--clients", "2", "--in-flight", "65"], "at most 64"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(arguments, complaint):
    done = bench(*arguments)
    assert done.returncode == 2 and complaint in done.stderr
    assert "Traceback" not in done.stderr and "Making the network" not in done.stderr
