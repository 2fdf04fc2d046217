"""Threads that share a blocking client."""

import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import txtriage
from ledger_calls import balance_after, post, runs, until
from rig.waiting import pause


def test_the_calls_of_threads_are_in_flight_together_and_closing_ends_them(loopback):
    loopback.server()
    # Nothing is answered or retried, so each datagram is another thread's call.
    client = txtriage.connect(loopback.host, min_retry=60)
    with ThreadPoolExecutor(16) as pool, client:
        client.inject(loss=1)
        calls = []
        for number in range(16):
            calls.append(pool.submit(client.call, "post", post(number)))
            until(lambda: client.counts().lost >= len(calls))
        assert not any(call.done() for call in calls)
    assert {type(call.exception()) for call in calls} == {txtriage.OutcomeUnknownError}
    with pytest.raises(txtriage.ClientClosedError):
        client.call("post", post(16))


def test_each_thread_gets_its_own_results_while_another_injects_faults(loopback):
    loopback.server()
    with txtriage.connect(loopback.host, min_retry=0.005) as client, ThreadPoolExecutor(8) as pool:

        def deposit(account):
            numbers = range(account * 100, account * 100 + 40)
            return [balance_after(client.call("post", post(n, account, account))) for n in numbers]

        client.inject(duplication=0.5)
        depositors = [pool.submit(deposit, account) for account in range(8)]

        def meddle():
            seed = random.getrandbits(32)
            client.inject(loss=0.01, duplication=0.5, delay=0.2, max_delay=0.002, seed=seed)
            return client.counts().duplicated > 0 and all(
                depositor.done() for depositor in depositors
            )

        until(meddle)
        for account, depositor in enumerate(depositors):
            assert depositor.result() == [account * number for number in range(1, 41)]


def test_a_short_timeout_ends_a_call_while_another_thread_waits_on(loopback):
    loopback.server()
    with txtriage.connect(loopback.host) as client, ThreadPoolExecutor(1) as pool:
        client.inject(loss=1)
        patient = pool.submit(client.call, "post", post(1))
        until(lambda: client.counts().lost > 0)
        with pytest.raises(txtriage.OutcomeUnknownError):
            client.call("post", post(2), timeout=0.1)
        assert not patient.done()
        client.inject()
        assert runs(patient.result()) == 1


def test_closing_lets_a_call_that_is_about_to_be_answered_end(loopback):
    server = loopback.server()
    client = txtriage.connect(loopback.host)
    client.inject(duplication=1)
    pause(server.process)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.call, "post", post(1))
        until(lambda: client.counts().duplicated > 0)
        threading.Timer(0.05, server.process.send_signal, [signal.SIGCONT]).start()
        client.close()
        assert runs(call.result()) == 1


@pytest.mark.parametrize("behind_another", [False, True])
def test_ctrl_c_interrupts_a_call_and_the_client_goes_on(loopback, behind_another):
    loopback.server()
    main = threading.get_ident()
    with txtriage.connect(loopback.host) as client, ThreadPoolExecutor(1) as pool:
        client.inject(loss=1)
        if behind_another:
            other = pool.submit(client.call, "post", post(1, 1))
            until(lambda: client.counts().lost > 0)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.pthread_kill, [main, signal.SIGINT]).start()
            client.call("post", post(2, 2, 20))
        client.inject()
        assert balance_after(client.call("post", post(3, 3, 30))) == 30
        assert not behind_another or runs(other.result()) == 1


def test_a_program_may_exit_while_its_daemon_threads_call(loopback):
    loopback.server()
    program = """
import sys, threading, time, txtriage
client = txtriage.connect(sys.argv[1])
def read():
    while True:
        client.call("balance", bytes(8))
for _ in range(8):
    threading.Thread(target=read, daemon=True).start()
time.sleep(0.1)
"""
    ended = subprocess.run([sys.executable, "-c", program, loopback.host], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
