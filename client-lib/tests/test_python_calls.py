"""Timeouts, `call_many` and bundles, in both Python clients."""

import asyncio
import inspect
import pickle
import signal
import threading
import time

import pytest

import txtriage
from ledger_calls import ACCOUNT_0, balance_after, post, posts, runs, transactions
from rig.waiting import pause
from txtriage import Call
from txtriage.outcomes import error_of
from txtriage_base.protocol import Status


class Awaited:
    """An asyncio client that is used as a blocking one."""

    def __init__(self, runner, client):
        self._runner, self._client = runner, client

    def __getattr__(self, name):
        method = getattr(self._client, name)
        if not inspect.iscoroutinefunction(method):
            return method
        return lambda *given, **named: self._runner.run(method(*given, **named))


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request, loopback):
    clients = []
    with asyncio.Runner() as runner:

        def connected(**options):
            if request.param == "blocking":
                clients.append(txtriage.connect(loopback.host, **options))
            else:
                opened = runner.run(txtriage.connect_async(loopback.host, **options))
                clients.append(Awaited(runner, opened))
            return clients[-1]

        yield connected
        for client in clients:
            client.close()


def test_a_calls_timeout_may_be_shorter_than_the_clients_and_its_retries(loopback, connect):
    loopback.server()
    client = connect(timeout=600, min_retry=60)
    client.inject(loss=1)
    began = time.monotonic()
    with pytest.raises(txtriage.OutcomeUnknownError):
        client.call("post", post(1), timeout=0.2)
    assert 0.2 <= time.monotonic() - began < 10
    client.inject()
    assert runs(client.call("post", post(2))) == 1


def test_a_calls_timeout_may_be_longer_than_the_clients(loopback, connect):
    server = loopback.server()
    client = connect(timeout=0.1)
    pause(server.process)
    threading.Timer(0.6, server.process.send_signal, [signal.SIGCONT]).start()
    assert runs(client.call("post", post(1), timeout=3600)) == 1


def test_a_timeout_tells_the_calls_that_were_sent_from_those_that_were_not(loopback, connect):
    loopback.server("--window", "4")
    client = connect(connections=2)
    client.inject(loss=1)
    calls = [("post", post(number)) for number in range(11)]
    errors = client.call_many(calls, timeout=0.3, return_exceptions=True)
    expected = [txtriage.OutcomeUnknownError] * 8 + [txtriage.NotSentError] * 3
    assert list(map(type, errors)) == expected


@pytest.mark.parametrize("timeout", [0, -1, 3601, float("nan")])
def test_a_timeout_out_of_range_is_refused(loopback, connect, timeout):
    loopback.server()
    with pytest.raises(ValueError, match="more than 0 and at most 3600 seconds"):
        connect().call("post", post(1), timeout=timeout)


def test_many_calls_give_their_results_in_order_despite_faults(loopback, connect):
    loopback.server()
    client = connect(connections=3, min_retry=0.005)
    client.inject(loss=0.05, duplication=0.3, delay=0.3, max_delay=0.005, seed=1)
    results = client.call_many(("balance", bytes(4) + n.to_bytes(4, "little")) for n in range(600))
    assert [len(result) - 16 for result in results] == list(range(600))
    assert client.call_many([]) == []


def test_more_calls_than_may_wait_in_cpp_all_run(loopback, connect):
    loopback.server()
    client = connect(connections=4)
    entries = client.call_many(("post", post(number)) for number in range(70_000))
    assert sorted(map(balance_after, entries)) == list(range(1, 70_001))


def test_a_failure_among_many_calls_loses_no_result(loopback, connect):
    loopback.server()
    client = connect()
    calls = [("post", post(1)), ("post", post(2, 2, -5)), Call("post", post(3, 1), 1), Call(200)]
    with pytest.raises(txtriage.CallsFailedError, match=r"2 of 4 .* call 1, with Rolled") as raised:
        client.call_many(calls)
    failed = pickle.loads(pickle.dumps(raised.value))
    kinds = {index: type(error) for index, error in failed.failures.items()}
    assert kinds == {1: txtriage.RolledBackError, 3: txtriage.BadCallError}
    assert [runs(failed.outcomes[index]) for index in (0, 2)] == [1, 1]


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        (("pots", b""), ValueError, "call 1: the server has no procedure 'pots'"),
        (("post", bytes(1401)), ValueError, "call 1: .* limit is 1400"),
        (Call("post", partition=2), ValueError, "call 1: .* partition 2"),
        (Call("post", priority=2**70), ValueError, "call 1: priority must be from 0 to 255"),
        (("post", "text"), TypeError, "in call 1"),
        (b"post", TypeError, r"a tuple \(procedure, arguments\)"),
    ],
)
def test_one_malformed_call_stops_all_before_any_is_sent(loopback, connect, bad, error, message):
    server = loopback.server()
    client = connect()
    with pytest.raises(error, match=message):
        client.call_many([("post", post(1)), bad])
    assert posts(client.call("balance", bytearray(ACCOUNT_0))) == 0
    assert transactions(server) == [1]


def test_the_affinity_callback_sees_those_of_many_calls_without_one(loopback, connect):
    loopback.server()
    seen = []
    client = connect(affinity=lambda *call: seen.append(call) or 7)
    client.call_many([("post", post(1)), Call("post", post(2), affinity=3)])
    assert seen == [(0, post(1))]


@pytest.mark.parametrize(("options", "bundles"), [({}, 2), ({"bundles": False}, 0)])
def test_calls_fill_one_connections_bundle_before_the_next(loopback, connect, options, bundles):
    server = loopback.server()
    connect(connections=4, **options).call_many([("balance", ACCOUNT_0)] * 40)
    assert server.ask("status")["workers"][0]["bundles"] == bundles


def test_a_bad_call_with_a_reason_is_a_failure_of_the_procedure():
    error = pickle.loads(pickle.dumps(error_of(Status.BAD_CALL, "\x01'post' threw: é".encode())))
    assert isinstance(error, txtriage.ProcedureFailedError)
    assert isinstance(error, txtriage.BadCallError)
    assert (error.cause, str(error)) == (txtriage.Failure.THREW, "'post' threw: é")
    assert type(error_of(Status.BAD_CALL, b"")) is txtriage.BadCallError


def test_an_async_call_is_a_coroutine_that_runs_only_when_awaited(loopback):
    loopback.server()

    async def main():
        async with await txtriage.connect_async(loopback.host) as client:
            client.call("post", post(1)).close()
            await asyncio.create_task(client.call("post", post(2)))
            await asyncio.wait_for(client.call("post", post(3)), 20)
            assert posts(await client.call("balance", ACCOUNT_0)) == 2
            client.inject(loss=1)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.call_many([("post", post(4))]), 0.05)
            stranded = asyncio.create_task(client.call_many([("post", post(5))] * 100))
            await asyncio.sleep(0)
        with pytest.raises(txtriage.CallsFailedError, match=r"100 of 100 .* OutcomeUnknownError"):
            await stranded

    asyncio.run(main())
