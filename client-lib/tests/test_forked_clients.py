"""Clients that were connected before a fork, as under gunicorn --preload or multiprocessing."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import txtriage
from ledger_calls import ACCOUNT_0, balance_after, free_udp_ports, post, posts, runs, until

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


@contextmanager
def children(work, count=1):
    """Runs `work(number)` in forked processes beside the block. Each must succeed."""
    processes = [FORK.Process(target=work, args=(number,)) for number in range(count)]
    for process in processes:
        process.start()
    try:
        yield
        for process in processes:
            process.join(30)
        assert [process.exitcode for process in processes] == [0] * count
    finally:
        for process in processes:
            process.kill()


def in_child(work):
    with children(lambda _: work()):
        pass


def test_parent_and_children_each_get_their_own_results(loopback):
    loopback.server()
    with txtriage.connect(loopback.host, connections=2) as client:

        def deposit(account):
            for number in range(1, 51):
                entry = client.call("post", post(account * 100 + number, account, account + 1))
                assert (runs(entry), balance_after(entry)) == (1, number * (account + 1))

        with children(deposit, 4):
            deposit(4)
        assert posts(client.call("balance", ACCOUNT_0)) == 50


@pytest.mark.parametrize("calls_first", [False, True])
def test_a_childs_close_leaves_the_parent_connected(loopback, calls_first):
    loopback.server()
    with txtriage.connect(loopback.host) as client:

        def leave():
            if calls_first:
                client.call("post", post(1))
            client.close()

        in_child(leave)
        assert runs(client.call("post", post(2))) == 1
        assert client.counts().reconnects == 0


def test_a_grandchild_gets_connections_of_its_own_too(loopback):
    loopback.server()
    with txtriage.connect(loopback.host) as client:

        def descend(depth):
            client.call("post", post(depth))
            if depth < 2:
                in_child(lambda: descend(depth + 1))
            client.call("post", post(10 + depth))

        descend(0)
        assert posts(client.call("balance", ACCOUNT_0)) == 6


def test_a_child_does_not_send_the_calls_that_its_parent_had_in_flight(loopback):
    loopback.server()
    with ThreadPoolExecutor(1) as pool, txtriage.connect(loopback.host) as client:
        client.inject(loss=1)
        # More than a window, so that some still wait in the client.
        theirs = pool.submit(client.call_many, [("post", post(number)) for number in range(100)])
        until(lambda: client.counts().lost > 0)

        def look():
            client.inject()
            assert client.call_many([("balance", ACCOUNT_0)] * 200) == [bytes(16)] * 200

        in_child(look)
        client.inject()
        assert [runs(entry) for entry in theirs.result()] == [1] * 100


def test_forking_while_other_threads_call_leaves_no_lock_held(loopback):
    loopback.server()
    done = threading.Event()
    with txtriage.connect(loopback.host) as client, ThreadPoolExecutor(4) as pool:

        def read():
            while not done.is_set():
                assert len(client.call("balance", ACCOUNT_0)) == 16

        readers = [pool.submit(read) for _ in range(4)]
        try:
            with children(lambda number: client.call("post", post(number)), 20):
                pass
        finally:
            done.set()
        for reader in readers:
            reader.result()
        assert posts(client.call("balance", ACCOUNT_0)) == 20


def test_a_call_that_a_signal_handler_forks_in_is_unknown_to_the_child(loopback):
    loopback.server()
    forks = []

    def fork(*_):
        forks.append(os.fork())
        client.inject()

    with txtriage.connect(loopback.host) as client:
        client.inject(loss=1)
        before = signal.signal(signal.SIGALRM, fork)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        outcome = None
        try:
            (outcome,) = client.call_many([("post", post(1))], return_exceptions=True)
        finally:
            if forks == [0]:
                os._exit(0 if isinstance(outcome, txtriage.OutcomeUnknownError) else 1)
            signal.signal(signal.SIGALRM, before)
    assert (runs(outcome), os.waitpid(forks[0], 0)[1]) == (1, 0)


def test_source_ports_stay_the_parents(loopback):
    loopback.server()
    ports = free_udp_ports(1)
    called, reconnected = FORK.Event(), FORK.Event()
    client = txtriage.connect(loopback.host, source_ports=ports)

    def call_and_stay(_):
        assert runs(client.call("post", post(1))) == 1
        called.set()
        assert reconnected.wait(20)

    with children(call_and_stay):
        assert called.wait(20)
        client.close()
        with txtriage.connect(loopback.host, source_ports=ports) as again:
            assert runs(again.call("post", post(2))) == 1
        reconnected.set()


def test_a_child_whose_server_is_gone_sends_nothing(loopback):
    server = loopback.server()
    with txtriage.connect(loopback.host, timeout=0.2) as client:
        server.kill()

        def call():
            with pytest.raises(txtriage.NotSentError):
                client.call("post", post(1))

        in_child(call)


async def deposit_together(client, account):
    calls = (client.call("post", post(account * 100 + number, account)) for number in range(50))
    entries = await asyncio.wait_for(asyncio.gather(*calls), 20)
    assert sorted(map(balance_after, entries)) == list(range(1, 51))


def test_an_async_client_serves_a_new_loop_in_parent_and_children(loopback):
    loopback.server()
    client = asyncio.run(txtriage.connect_async(loopback.host))
    with children(lambda account: asyncio.run(deposit_together(client, account)), 3):
        asyncio.run(deposit_together(client, 3))
    client.close()


def test_an_async_client_serves_the_loop_that_a_child_inherits(loopback):
    loopback.server()
    with asyncio.Runner() as runner:
        client = runner.run(txtriage.connect_async(loopback.host))
        client.inject(loss=1)
        theirs = runner.get_loop().create_task(client.call("post", post(999, 7)))
        runner.run(asyncio.sleep(0))

        def carry_on():
            client.inject()
            runner.run(deposit_together(client, 0))
            assert isinstance(theirs.exception(), txtriage.OutcomeUnknownError)

        in_child(carry_on)
        client.inject()
        assert runs(runner.get_loop().run_until_complete(theirs)) == 1
        client.close()


def test_a_child_of_a_running_loop_leaves_the_parents_calls_and_reader_alone(loopback):
    loopback.server()

    async def main():
        # With timers so rare, only the loop's reader can bring the answers in time.
        async with await txtriage.connect_async(loopback.host, min_retry=60) as client:
            theirs = asyncio.create_task(client.call("post", post(999, 7)))
            await asyncio.sleep(0)

            def use_and_close():
                asyncio.run(deposit_together(client, 0))
                client.close()

            in_child(use_and_close)
            assert runs(await theirs) == 1
            async with asyncio.timeout(10):
                for _ in range(200):
                    assert posts(await client.call("balance", ACCOUNT_0)) == 50
            assert client.counts().reconnects == 0

    asyncio.run(main())
