"""The client for asyncio."""

# ruff: noqa: ASYNC109 (unlike cancelling a call, its timeout tells whether it may have run)

import asyncio
from collections.abc import Iterable
from typing import Literal, Self, Unpack, overload

from txtriage._native import Connections
from txtriage.calls import AnyCall
from txtriage.endpoint import DEFAULT_PORT, Endpoint, Options, closed_error, open_native
from txtriage.outcomes import Outcome, results_of
from txtriage.polling import Poller


class AsyncClient(Endpoint):
    """Any number of tasks of one event loop may call at once."""

    def __init__(self, native: Connections, options: Options) -> None:
        super().__init__(native, options)
        self._poller: Poller | None = Poller(native)

    async def call(
        self,
        procedure: str | int,
        arguments: bytes = b"",
        *,
        partition: int = 0,
        affinity: int | None = None,
        priority: int = 0,
        timeout: float | None = None,
    ) -> bytes:
        """Run a transaction and return its result, or raise a `TransactionError`.

        Cancelling the call does not cancel the transaction.
        """
        if (poller := self._poller) is None:
            raise closed_error()
        if affinity is None and self._affinity:
            affinity = self._affinity_of(procedure, arguments)
        future: asyncio.Future[Outcome] = poller.new_future()
        poller.futures.submit(future, procedure, arguments, partition, affinity, priority, timeout)
        outcome = await future
        if isinstance(outcome, bytes):
            return outcome
        raise outcome

    @overload
    async def call_many(
        self,
        calls: Iterable[AnyCall],
        *,
        timeout: float | None = None,
        return_exceptions: Literal[False] = False,
    ) -> list[bytes]: ...

    @overload
    async def call_many(
        self, calls: Iterable[AnyCall], *, timeout: float | None = None, return_exceptions: bool
    ) -> list[Outcome]: ...

    async def call_many(
        self,
        calls: Iterable[AnyCall],
        *,
        timeout: float | None = None,
        return_exceptions: bool = False,
    ) -> list[bytes] | list[Outcome]:
        """As `Client.call_many`. Cancelling it does not cancel the transactions."""
        listed = self._listed(calls)
        if (poller := self._poller) is None:
            raise closed_error()
        future: asyncio.Future[list[Outcome]] = poller.new_future()
        poller.futures.submit_many(future, listed, timeout)
        outcomes = await future
        return outcomes if return_exceptions else results_of(outcomes)

    def close(self) -> None:
        """Calls that are still waiting raise `OutcomeUnknownError`."""
        poller, self._poller, self._open = self._poller, None, None
        if poller is not None:
            poller.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


async def connect_async(
    host: str = "127.0.0.1", port: int = DEFAULT_PORT, **options: Unpack[Options]
) -> AsyncClient:
    """Connect to a server, or raise `ConnectionError`."""
    return AsyncClient(await asyncio.to_thread(open_native, host, port, options), options)
