"""The client for programs that wait for each answer."""

import threading
from typing import Self, Unpack

from txtriage._native import NumberedClient
from txtriage.endpoint import DEFAULT_PORT, Endpoint, Options, open_native
from txtriage.outcomes import result_of


class Client(Endpoint):
    """Threads may share it, and then take turns. Give each its own to run them at once."""

    def __init__(self, native: NumberedClient, options: Options) -> None:
        super().__init__(native, options)
        self._turn = threading.Lock()

    def call(
        self,
        procedure: str | int,
        arguments: bytes = b"",
        *,
        partition: int = 0,
        affinity: int | None = None,
        priority: int = 0,
    ) -> bytes:
        """Run a transaction and return its result, or raise a `TransactionError`."""
        with self._turn:
            number = self._submit(procedure, arguments, partition, affinity, priority)
            while True:
                # An answer under another number is that of a call that was interrupted.
                for answered, status, result in self._native.poll(1):
                    if answered == number:
                        return result_of(status, result)

    def close(self) -> None:
        with self._turn:
            self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    host: str = "127.0.0.1", port: int = DEFAULT_PORT, **options: Unpack[Options]
) -> Client:
    """Connect to a server, or raise `ConnectionError`."""
    return Client(open_native(host, port, options), options)
