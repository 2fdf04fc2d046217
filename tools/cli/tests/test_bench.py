import json
import os

import pytest
from scapy.utils import RawPcapNgReader

from rig.wire import Kind
from txtriage_base.certificates import make_trial_certificates

NUMBERS = {"txn_per_s", "p50_us", "p99_us", "p999_us", "server_cpu_us_per_txn"}
NUMBERS |= {"txns_per_packet", "on_core_share", "aborts_per_s", "retries"}


def measured(cli, *arguments):
    done = cli("bench --seconds 0.2 --json -", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def share_in_mix(expected, rung):
    """A slow machine draws fewer transactions, and so strays further: up to five deviations."""
    drawn = max(rung["txn_per_s"] * 0.15, 1)
    return pytest.approx(expected, abs=min(max(0.05, 5 * 0.5 / drawn**0.5), 0.15))


def kinds_captured(path):
    with RawPcapNgReader(str(path)) as reader:
        return {frame[43] for frame, _ in reader if frame[12:14] == b"\x08\x00" and frame[23] == 17}


@pytest.mark.emulated
def test_ycsb_reports_every_field_for_rungs_and_policy_files(cli, tmp_path):
    hostile = "<b>$x$[red]"
    (tmp_path / f"{hostile}.yaml").write_text("policy: {batching: adaptive, window: 1}")
    flags = ("--rungs", "local,udp,batch", "--policy", f"{hostile}.yaml", "--report", "page.html")
    flags += ("--breakdown", "--pcap", "packets.pcapng")
    flags += ("--in-flight", 20)  # Too few to keep the queue full, so releases must drain it.
    result = measured(cli, "ycsb", "--records", 1000, "--batch", 13, *flags)

    rungs = result["rungs"]
    assert list(rungs) == ["local", "udp", "batch", hostile] and result["consistent"] is True
    for name in ("udp", "batch", hostile):
        assert all(rungs[name][field] >= 0 for field in NUMBERS)
        assert rungs[name]["mix"]["read"] == share_in_mix(0.8, rungs[name])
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
    triaged = {Kind.REQUEST, Kind.BATCH, Kind.RESPONSES, Kind.RESULT, Kind.TICK}
    assert kinds_captured(tmp_path / "packets.pcapng") >= triaged


@pytest.mark.emulated
def test_sealed_ycsb_is_batched_and_neither_capture_nor_report_shows_a_secret(cli, tmp_path):
    def run(capture, *flags):
        flags += ("--rungs", "batch", "--pcap", capture, "--report", "page.html")
        result = measured(cli, "ycsb", "--records", 1000, "--batch", 13, *flags)
        return result, (tmp_path / capture).read_bytes()

    result, capture = run("sealed.pcapng", "--sealed")
    batch = result["rungs"]["batch"]
    assert result["consistent"] and result["setup"]["sealed"]
    assert batch["failed"] == batch["wrong"] == 0
    assert batch["txns_per_packet"] > 2 and batch["ways"]["inline"] > 0.9
    assert kinds_captured(tmp_path / "sealed.pcapng") >= {Kind.BATCH, Kind.RESPONSES}
    assert "PRIVATE KEY" not in json.dumps(result) + (tmp_path / "page.html").read_text()

    # Every value that YCSB reads or writes has these bytes, and ciphertext has them by chance.
    mark = b"ycsb"[::-1]
    assert capture.count(mark) < 5
    assert run("plain.pcapng")[1].count(mark) > 100


@pytest.mark.emulated
def test_a_sealed_deployment_is_asked_for_its_load_generators_credentials(cli, tmp_path):
    make_trial_certificates(tmp_path)
    (tmp_path / "lab.yaml").write_text("security: {certificate: server.pem, key: server.key}")
    done = cli("bench ycsb --records 1000 --rungs udp --deployment lab.yaml")
    assert done.returncode == 2 and "security.client: the load generators" in done.stderr


@pytest.mark.emulated
def test_tpcc_runs_in_a_tofinos_narrow_entries_with_arguments_from_a_seed(cli):
    result = measured(cli, "tpcc", "--limits", "tofino", "--args", "seed", "--rungs", "batch")
    batch = result["rungs"]["batch"]
    assert result["consistent"] and batch["ways"]["inline"] > 0.9
    assert {(queue["batch_size"], queue["entry_bytes"]) for queue in batch["queues"]} == {(41, 12)}
    assert batch["mix"]["new_order"] == share_in_mix(0.45, batch)
    assert batch["tpmc"] == pytest.approx(60 * batch["mix"]["new_order"] * batch["txn_per_s"])
    assert any("from a seed" in note for note in result["notes"])


@pytest.mark.emulated
def test_tpcc_has_compact_real_arguments_under_a_tofinos_limits_and_says_so(cli):
    result = measured(cli, "tpcc", "--limits", "tofino", "--rungs", "batch")
    batch = result["rungs"]["batch"]
    assert result["consistent"] and batch["failed"] == 0 and result["setup"]["args"] == "real"
    assert result["setup"]["workload_options"]["calls"] == "compact"
    assert batch["mix"]["new_order"] == share_in_mix(0.45, batch)
    assert {(queue["batch_size"], queue["entry_bytes"]) for queue in batch["queues"]} == {(11, 128)}
    assert batch["ways"]["inline"] >= 0.95
    assert any("compact form" in note for note in result["notes"])


@pytest.mark.emulated
def test_only_the_rungs_must_be_legal_and_not_the_policy_that_they_are_made_from(cli, tmp_path):
    # A Tofino holds 41 entries of 12 bytes, but only 11 of the 128 that YCSB gets by default.
    (tmp_path / "narrow.yaml").write_text("policy: {entry_bytes: 12}")
    flags = ("--records", 1000, "--limits", "tofino", "--batch", 13, "--policy", "narrow.yaml")
    narrow = measured(cli, "ycsb", *flags)["rungs"]["narrow"]
    assert [(queue["batch_size"], queue["entry_bytes"]) for queue in narrow["queues"]] == [(13, 12)]


@pytest.mark.emulated
def test_a_durable_run_says_where_its_log_was_written(cli):
    result = measured(cli, "ledger", "--rungs", "adaptive", "--data-dir", "data")
    setup = result["setup"]
    assert result["consistent"] and setup["log_cpus"] and setup["busy_threads"] == 3
    apart = set(setup["log_cpus"]).isdisjoint(setup["worker_cpus"])
    assert apart == (setup["cpus"] > 1) == any("The log was" in note for note in result["notes"])


@pytest.mark.emulated
def test_load_generators_and_senders_on_threads_of_their_own_lose_nothing(cli, tmp_path):
    cpu = min(os.sched_getaffinity(0))
    loads = [{"name": name, "kind": "memory", "cpus": [cpu]} for name in ("a", "b")]
    server = {"cpus": [max(os.sched_getaffinity(0))] * 2}
    deployment = {"switch": {"link_cpus": [cpu] * 2}, "hosts": ["server", *loads], "server": server}
    (tmp_path / "threads.yaml").write_text(json.dumps(deployment))
    result = measured(cli, "tpcc", "--deployment", "threads.yaml", "--rungs", "udp,adaptive")
    assert result["consistent"] is True and result["setup"]["busy_threads"] == 7
    for rung in result["rungs"].values():
        assert rung["completed"] > 0 and rung["failed"] == rung["unknown"] == 0
    assert result["rungs"]["adaptive"]["txns_per_packet"] > 1


@pytest.mark.emulated
def test_a_sweep_of_requests_in_flight_bundles_only_where_it_is_asked_to(cli, tmp_path):
    rungs = "udp,pipelined,adaptive+pipelined"
    flags = ("--rungs", rungs, "--clients", 4, "--in-flight", "4,64", "--plot", "gain.png")
    result = measured(cli, "ledger", *flags, "--report", "page.html")
    assert result["swept"] == ["in_flight"] and result["consistent"] is True
    assert [one["values"]["in_flight"] for one in result["results"]] == [4, 64]
    packing = {(r["rung"], r["in_flight_per_client"]): r["txns_per_packet"] for r in result["rows"]}
    assert max(packing["udp", 1], packing["udp", 16], packing["pipelined", 1]) <= 1
    assert min(packing["pipelined", 16], packing["adaptive+pipelined", 16]) > 2
    assert (tmp_path / "gain.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "page.html").read_text().count('src="data:image/svg') == 3


@pytest.mark.emulated
def test_classes_are_reported_apart_and_may_have_more_clients_than_a_server_usually_takes(cli):
    classes = ("--class", "many,clients=9000,rate=3000,mix.update=1", "--class", "few,clients=2")
    result = measured(cli, "ycsb", "--records", 1000, "--rungs", "adaptive", *classes)
    rung = result["rungs"]["adaptive"]
    many, few = rung["classes"]["many"], rung["classes"]["few"]
    assert result["setup"]["clients"] == 9002 and rung["failed"] == rung["unknown"] == 0
    assert list(many["procedures"]) == ["update"] and "read" in few["procedures"]
    assert many["completed"] + few["completed"] == rung["completed"]
    assert rung["procedures"]["read"]["p99_us"] == few["procedures"]["read"]["p99_us"] > 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["ycsb", "--batch", "4,999"], "--batch: a batch of 999"),
        (["ycsb", "--window", "1,999"], "--window: expected at most 255"),
        (["ycsb", "--rate", "1000,"], "not a valid"),
        (["ycsb", "--clients", "2,64", "--in-flight", "8,65"], "at most 64"),
        (["ycsb", "--clients", "20000"], "holds 16,384"),
        (["ycsb", "--plot", "gain.gif"], ".svg, .png or .pdf"),
        (["ycsb", "--class", "a,rat=5"], "Did you mean `rate`?"),
        (["ycsb", "--class", "a,mix=read"], "mix.read=1"),
        (["ycsb", "--class", "a", "--rate", "5"], "load of its own"),
        (["ycsb", "--batch", "65"], "64"),
        (["ycsb", "--rungs", "udp,bacth"], "Did you mean `batch`?"),
        (["ycsb", "--seconds", "nan"], "not a number"),
        (["ycsb", "--json", "/no/such/folder/out.json"], "does not exist"),
        (["ycsb", "--clients", "2", "--in-flight", "65"], "at most 64"),
        (["ycsb", "--policy", "big.yaml"], "big.yaml:2: policy.batch_size"),
        (["ycsb", "--switch", "embedded,bmv2", "--pcap", "new.pcapng"], "one switch"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(cli, tmp_path, arguments, complaint):
    (tmp_path / "big.yaml").write_text("policy:\n  batch_size: 99")
    done = cli("bench", *arguments)
    assert done.returncode == 2 and complaint in done.stderr
    assert "Traceback" not in done.stderr and "Making the network" not in done.stderr


def test_a_path_that_the_system_refuses_is_named_without_a_traceback(cli):
    done = cli("bench", "a" * 300)
    assert done.returncode == 2
    assert done.stderr == "txtriage: workload: its name or its options are too long.\n"
    done = cli("bench ycsb --policy", "a" * 300)
    assert done.returncode == 2
    assert done.stderr == f"txtriage: {'a' * 300}: cannot read it: File name too long.\n"


@pytest.mark.emulated
def test_xdp_serves_every_way_and_its_program_runs_on_the_servers_core(cli):
    rungs = "udp,pipelined,adaptive"
    done = cli("bench ycsb --records 1000 --seconds 0.2 --json - --transport xdp --rungs", rungs)
    if "this build has no" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["consistent"], result["setup"]["transport"]) == (True, "xdp")
    for rung in result["rungs"].values():
        assert rung["completed"] > 0 and rung["failed"] == rung["unknown"] == 0
        assert rung["on_core_share"] == pytest.approx(1, abs=0.01)


@pytest.mark.emulated
def test_hot_reads_answer_plain_and_steered_requests_and_leave_batches_alone(cli, tmp_path):
    (tmp_path / "small.yaml").write_text("server: {hot_reads_mib: 1}")
    options = ("-o", "read=0.95", "-o", "skew=0.99", "--deployment", "small.yaml")
    result = measured(cli, "ledger", "--hot-reads", "--rungs", "udp,steer,batch", *options)
    udp, steer, batch = result["rungs"].values()
    assert result["consistent"] and result["setup"]["hot_reads"]
    assert 0.3 < udp["hit_share"] < 0.96 and 0.3 < steer["hit_share"] < 0.96
    assert batch["hit_share"] < 0.05 and udp["txns_per_packet"] <= 1
    assert udp["mix"]["balance"] == share_in_mix(0.95, udp)
    assert not any(rung["failed"] or rung["unknown"] for rung in (udp, steer, batch))
