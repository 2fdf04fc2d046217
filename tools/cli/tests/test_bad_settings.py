"""A setting that cannot run is named by its line or its flag, before anything is started."""

import json

import pytest
from click.testing import CliRunner

from txtriage_base.errors import InputError
from txtriage_cli import launching
from txtriage_cli.main import txtriage

EVERY_COMMAND = [
    "up lab.yaml",
    "bench --deployment lab.yaml",
    "calibrate --p99 1ms --deployment lab.yaml",
    "paper --figure 15 --deployment lab.yaml",
]
CHECK = "check lab.yaml"
REAL = (
    "hosts:\n- {name: server, kind: real, interface: e0, port: 1, ip: 10.0.0.1, mac: 020000000001}"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launching, "announce_root", lambda: None)
    monkeypatch.setattr("txtriage_mininet.emulation.require_tools", lambda: None)
    for started in ("txtriage_cli.launching.emulate", "txtriage_cli.up.fork_until_ready"):
        monkeypatch.setattr(started, lambda *_: pytest.fail("it began to start the deployment"))

    def run(line, lab="", own=""):
        (tmp_path / "lab.yaml").write_text(lab)
        (tmp_path / "own.yaml").write_text(own)
        return CliRunner().invoke(txtriage, line.split(), catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize("line", [CHECK, *EVERY_COMMAND])
@pytest.mark.parametrize(
    ("lab", "message"),
    [
        ("policy:\n  window: 2\n  batch_size: 99", "3: policy.batch_size: .* legal batch is 64"),
        ("policy:\n  rules:\n  - type: raed", r"3: policy.rules\[0\].type: .* `read`"),
        ("hosts:\n- server\n- {name: a, port: 510}", r"3: hosts\[1\].port: 510 is the loop"),
        ("hosts:\n- server\n- switch", r"3: hosts\[1\].name: the emulation has a `switch`"),
        ("hosts:\n- server\n- name: ticker", r"3: hosts\[1\].name: the emulation has a `ticker`"),
        ("hosts:\n- server\n- {name: a, cpus: [0, 0]}\n- a.1", r"4: hosts\[2\].name: a load"),
        ("server:\n  command: bank 'a", "2: server.command: .* no closing quotation"),
    ],
    ids=["batch", "type", "port", "switch", "ticker", "load", "command"],
)
def test_every_command_names_the_line(run, line, lab, message):
    with pytest.raises(InputError, match=f"^lab.yaml:{message}"):
        run(line, lab)


@pytest.mark.parametrize(
    ("lab", "line", "cause"),
    [
        ("server:\n  cpus: 8191", 2, "server.cpus: this machine does not offer CPU 8191"),
        ("switch:\n  cpu: 8191", 2, "switch.cpu: this machine does not offer CPU 8191"),
        ("hosts:\n- server\n- {name: a, cpus: 8191}", 3, "hosts[1].cpus: this machine does not"),
        (f"{REAL}\nswitch: {{}}", 3, "switch.address: real hosts need this"),
        (f"{REAL}\nswitch: {{address: 'unix:sw'}}", 2, "hosts[0].ssh: the server's host needs"),
    ],
    ids=["server", "switch", "host", "address", "ssh"],
)
def test_what_only_cannot_start_here_is_a_note_of_check_and_stops_the_rest(run, lab, line, cause):
    assert f"Note: `txtriage up` would refuse it here. {cause}" in run(CHECK, lab)
    for command in EVERY_COMMAND:
        with pytest.raises(InputError) as raised:
            run(command, lab)
        assert str(raised.value).startswith(f"lab.yaml:{line}: {cause}")


@pytest.mark.parametrize(
    ("flags", "lab", "own", "message"),
    [
        ("--batch 65", "policy: {batch_size: 4}", "", "--batch: .* legal batch is 64"),
        ("--batch 65 --policy own.yaml", "", "policy: {batch_size: 4}", "--batch: "),
        ("--mtu 9", "server: {mtu: 1500}", "", "--mtu: expected at least 1500"),
        ("--window 256", "", "", "--window: expected at most 255"),
        ("-o reed=1", "workload: ycsb", "", '--option reed: .* no option "reed"'),
        ("tpcd", "workload: ycsb", "", "workload: There is no workload"),
        ("--records 9", "workload:\n  reed: 1", "", "lab.yaml:2: workload.reed: "),
        ("--switch tofino", "hosts: [server]", "", r"lab.yaml:1: hosts\[0\].kind: "),
        ("--policy own.yaml", "\npartitions: [0, 0]", "", "lab.yaml:2: partitions: "),
        ("--policy own.yaml", "", "\npolicy: {batch_size: 65}", "own.yaml:2: policy.batch_size: "),
    ],
)
def test_a_bad_value_is_blamed_on_the_flag_or_file_that_gave_it(run, flags, lab, own, message):
    with pytest.raises(InputError, match=f"^{message}"):
        run(f"bench --deployment lab.yaml {flags}", lab, own)


def test_naming_the_files_own_workload_keeps_its_options(run):
    lab = "workload: {name: tpcc, warehouses: 4}\npolicy: {rules: [{each: partition}]}"
    assert len(json.loads(run(f"{CHECK} --workload tpcc --json -", lab))["queues"]) == 4


@pytest.mark.parametrize("flags", ["--clients 1,024", "--in-flight 64,2,048", "--rate 10,000"])
def test_a_number_with_a_thousands_comma_is_not_taken_for_a_sweep(run, flags):
    done = CliRunner().invoke(txtriage, ["bench", *flags.split()], catch_exceptions=False)
    assert done.exit_code == 2 and "Commas separate the values of a sweep" in done.stderr
