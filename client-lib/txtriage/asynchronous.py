"""The client for asyncio."""

import asyncio
from typing import Self, Unpack

from txtriage._native import NumberedClient
from txtriage.endpoint import DEFAULT_PORT, Endpoint, Options, open_native
from txtriage.outcomes import OutcomeUnknownError, result_of

# Calls beyond this wait their turn in `call`, so the native queue never overflows from live ones.
_MAX_PENDING = 32768


class AsyncClient(Endpoint):
    """Any number of tasks of one event loop may call at once."""

    def __init__(self, native: NumberedClient, options: Options) -> None:
        super().__init__(native, options)
        self._loop = asyncio.get_running_loop()
        self._room = asyncio.Semaphore(_MAX_PENDING)
        self._answers: dict[int, asyncio.Future[tuple[int, bytes]]] = {}
        self._soon: asyncio.Handle | None = None
        self._timer = self._loop.call_later(native.poll_in(), self._poll)
        self._loop.add_reader(native.fd(), self._poll)

    async def call(
        self,
        procedure: str | int,
        arguments: bytes = b"",
        *,
        partition: int = 0,
        affinity: int | None = None,
        priority: int = 0,
    ) -> bytes:
        """Run a transaction and return its result, or raise a `TransactionError`.

        Cancelling the call does not cancel the transaction.
        """
        async with self._room:
            number = self._submit(procedure, arguments, partition, affinity, priority)
            answer = self._answers[number] = self._loop.create_future()
            # One poll sends what all tasks have submitted in this turn of the loop.
            self._soon = self._soon or self._loop.call_soon(self._poll)
            return result_of(*await answer)

    def _poll(self) -> None:
        self._cancel_polls()
        for number, status, result in self._native.poll(0):
            answer = self._answers.pop(number)
            if not answer.cancelled():
                answer.set_result((status, result))
        self._timer = self._loop.call_later(self._native.poll_in(), self._poll)

    def _cancel_polls(self) -> None:
        self._timer.cancel()
        if self._soon is not None:
            self._soon.cancel()
            self._soon = None

    def close(self) -> None:
        """Calls that are still waiting raise `OutcomeUnknownError`."""
        if self._open is None:
            return
        self._cancel_polls()
        self._loop.remove_reader(self._open.fd())
        self._open = None
        for answer in self._answers.values():
            if not answer.cancelled():
                answer.set_exception(OutcomeUnknownError())
        self._answers.clear()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


async def connect_async(
    host: str = "127.0.0.1", port: int = DEFAULT_PORT, **options: Unpack[Options]
) -> AsyncClient:
    """Connect to a server, or raise `ConnectionError`."""
    return AsyncClient(await asyncio.to_thread(open_native, host, port, options), options)
