import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from txtriage_base.errors import InputError
from txtriage_cli.main import txtriage

ROOT = Path(__file__).parents[3]
EXAMPLES = sorted([*ROOT.glob("examples/deployments/*.yaml"), *ROOT.glob("examples/policies/*")])

# Microsoft's verification key, for which port 2794 of this flow hashes to 0x51ccc178.
KEY = "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
FLOW = ["--src", "66.9.149.187", "--dst", "161.142.100.80", "--dst-port", "1766"]


def run(*words):
    return CliRunner().invoke(txtriage, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_every_example_is_valid(example):
    workload = ["--workload", "tpcc"] if example.parent.name == "policies" else []
    assert "is valid" in run("check", example, *workload).stdout


@pytest.mark.parametrize("page", ["deployment.md", "policies.md"])
def test_the_files_in_the_manual_are_valid(page, tmp_path):
    samples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert samples
    for sample in samples:
        (tmp_path / "sample.yaml").write_text(sample)
        assert run("check", tmp_path / "sample.yaml", "--workload", "tpcc").exit_code == 0


def test_check_sizes_queues_by_the_workloads_own_types(tmp_path):
    (file := tmp_path / "lab.yaml").write_text("policy: {rules: [{type: read, queue: reads}]}")
    queues = json.loads(run("check", file, "--json", "-").stdout)["queues"]
    assert {q["name"]: q["entry_bytes"] for q in queues} == {"reads": 12, "default": 128}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("switch: {target: bmv2}\npolicy:\n  batch_size: 13", ":3: .* largest legal batch is 4"),
        ("workload: tpcc\npolicy:\n  rules:\n  - type: paiment", ":4: .* Did you mean `payment`"),
        ("\nworkload: {name: tpcc, warehoses: 2}", ":2: workload.warehoses: .* no option"),
        ("policy: {rules: [{type: payment}]}", "not for ycsb, add --workload"),
        ("switch: {program: nowhere}", "nowhere/txtriage.json: No such file"),
    ],
)
def test_check_names_line_and_cause(tmp_path, text, message):
    (file := tmp_path / "lab.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        run("check", file)


def test_steer_gives_a_port_for_each_queue_in_the_table_and_notes_the_others(tmp_path):
    (file := tmp_path / "rss.txt").write_text(
        "RX flow hash indirection table for eth0 with 4 RX ring(s):\n"
        f"0: 1 1 1 1 3 3 3 3\nRSS hash key:\n{bytes.fromhex(KEY).hex(':')}\n"
    )
    result = run("steer", "--rss", file, *FLOW, "--json", "-")
    ports = json.loads(result.stdout)["ports"]
    assert ports.keys() == {"1", "3"}
    for queue, port in ports.items():
        assert (1, 3)[hash_of(port) >> 2 & 1] == int(queue)
    assert "uses 2 of 4 queues" in result.stderr
    assert "unverified until probed" in result.stderr


def test_steer_does_not_promise_an_82599_more_than_16_queues(tmp_path):
    (file := tmp_path / "rss.txt").write_text(
        "RX flow hash indirection table for eth0 with 24 RX ring(s):\n"
        f"0: {' '.join(map(str, range(16)))}\nRSS hash key:\n{bytes.fromhex(KEY).hex(':')}\n"
    )
    assert "not on an 82599" in run("steer", "--rss", file, *FLOW).stderr


def hash_of(port):
    """The hash is linear, so it follows from the published value and the bits that differ."""
    result = 0x51CCC178
    for bit in range(16):
        if (port ^ 2794) >> 15 - bit & 1:
            result ^= int(KEY, 16) >> 320 - 32 - 64 - bit
    return result
