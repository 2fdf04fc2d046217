"""txtriage-load against a real server on loopback, with no switch."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.waiting import wait_for
from txtriage_base.errors import TxtriageError
from txtriage_base.installed import installed


def timed(buckets):
    return sum(count for _, count in buckets)


def test_both_loops_account_for_every_request_that_the_server_ran(loopback):
    server, load = loopback.server(), loopback.load()
    assert load.ask("connect", clients=100) == {"clients": 100, "window": 32}
    closed = load.ask("run", seconds=0.5, warmup_seconds=0.05, in_flight=200)
    opened = load.ask("run", seconds=0.5, rate=2000, clients=10)
    for report in (closed, opened):
        assert (report["failed"], report["unknown"]) == (0, 0)
        assert 0 < report["completed"] == sum(report["mix"].values()) <= report["sent"]
        assert 0 <= report["rolled_back"] < report["completed"]
        assert timed(report["latency_ns"]) == sum(
            map(timed, report["latency_ns_by_procedure"].values())
        )
    assert timed(closed["latency_ns"]) == pytest.approx(closed["completed"], abs=200)
    assert opened["sent"] == timed(opened["latency_ns"])
    assert opened["sent"] + opened["unsent"] == pytest.approx(1000, rel=0.2)
    assert server.ask("status")["workers"][0]["transactions"] == closed["sent"] + opened["sent"]

    load.process.terminate()
    assert load.process.wait(timeout=10) == 0


def test_a_run_has_the_mix_that_it_asks_for_and_counts_the_rollbacks(loopback):
    loopback.server()
    load = loopback.load()
    load.ask("connect", clients=8)
    reads = load.ask("run", seconds=0.2, in_flight=64, mix={"balance": 1})
    assert (reads["mix"]["post"], reads["rolled_back"]) == (0, 0)
    mixed = load.ask("run", seconds=0.5, rate=4000, mix={"balance": 3, "post": 1})
    posts = timed(mixed["latency_ns_by_procedure"]["post"])
    assert posts / mixed["sent"] == pytest.approx(0.25, abs=0.07)
    assert 0 < mixed["rolled_back"] < posts  # The accounts start empty, and some posts withdraw.


def test_the_switchs_plug_in_cannot_end_the_switch():
    library = installed("lib/libtxtriage_load.so")
    listed = subprocess.check_output(
        ["nm", "-Duj", "--without-symbol-versions", library], text=True
    )
    assert "memcpy" in listed.split()
    assert set(listed.split()).isdisjoint({"exit", "_exit", "_Exit", "quick_exit"})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"in_flight": 1}, "'seconds' must be a number"),
        ({"seconds": "1", "in_flight": 1}, "'seconds' must be a number"),
        ({"seconds": 1}, "either 'in_flight'"),
        ({"seconds": 1, "in_flight": 33}, "from 1 to 32 requests in flight"),
        ({"seconds": 1, "in_flight": 1, "mix": {"pots": 1}}, "'pots', and the workload does not"),
        ({"seconds": 1, "in_flight": 1, "mix": {"post": 0}}, "a weight above 0"),
        ({"seconds": 9, "in_flight": 1, "mix": {"lookup": 1}}, "'lookup', which the workload"),
        ({"seconds": 1, "rate": 5, "clients": 2}, "connect more first"),
    ],
)
def test_a_bad_run_is_refused_with_the_reason(loopback, fields, message):
    loopback.server()
    load = loopback.load()
    load.ask("connect", clients=1)
    with pytest.raises(TxtriageError, match=message):
        load.ask("run", **fields)


def test_connect_reports_a_server_that_is_not_there(loopback):
    with pytest.raises(TxtriageError, match="0 of 3 clients connected: the server does not answer"):
        loopback.load().ask("connect", clients=3, seconds=0.1)


def audit_across_a_kill(loopback, *server_flags):
    server, load = loopback.server(*server_flags), loopback.load()
    load.ask("connect", clients=4)
    load.ask("faults", loss=0.02, duplication=0.2, delay=0.2, max_delay_us=5000)

    def wait_for_work():
        wait_for(
            lambda: running.done() or server.ask("status")["workers"][0]["transactions"] >= 500
        )
        assert not running.done(), running.result()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(load.ask, "ledger", seconds=60, in_flight=64)
        wait_for_work()
        server.kill()
        server.start()
        wait_for_work()
        assert load.ask("faults")["duplicated"] > 0
        load.ask("stop")
        running.result()
    return load.ask("audit")


def test_a_durable_server_loses_and_repeats_nothing_across_a_kill(loopback, tmp_path):
    verdict = audit_across_a_kill(loopback, "--data-dir", str(tmp_path))
    assert verdict["committed"] > 100
    assert [verdict[key] for key in ("lost", "duplicated", "misreported", "unchecked")] == [0] * 4


def test_the_audit_notices_a_server_without_a_log_or_deduplication(loopback):
    verdict = audit_across_a_kill(loopback, "--deduplication", "off")
    assert verdict["lost"] > 0
    assert verdict["duplicated"] > 0


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["txtriage-load", "--server", "127.0.0.1"], "is required"),
        (["txtriage-ticker", "--interface", "nowhere0", "--switch", "10.0.0.254"], "nowhere0"),
        (["txtriage-ticker", "--interface", "nowhere0", "--switch", "10.0.0"], "10.0.0"),
    ],
)
def test_a_bad_command_line_gets_one_line_and_status_2(argv, message):
    done = subprocess.run([installed(f"bin/{argv[0]}"), *argv[1:]], capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
