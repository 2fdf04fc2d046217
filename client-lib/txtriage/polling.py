"""Has an event loop drive a client, and another loop take over after a fork or the first's end."""

import asyncio
import os
import weakref
from typing import Any

from txtriage._native import Connections, Futures


class Poller:
    """Polls after calls were submitted, when answers have come, and when a timer is due."""

    def __init__(self, native: Connections) -> None:
        self.futures = Futures(native)
        self._native = native
        self._loop = asyncio.get_running_loop()
        self._watched: int | None = None  # A descriptor that this process gave the loop.
        self._soon: asyncio.Handle | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._forked = False
        # The parent's futures. Dropping them would run their tasks' `finally` blocks here.
        self._inherited: list[tuple[asyncio.Future[Any], object]] = []
        self._attach()
        _pollers.add(self)

    def new_future(self) -> asyncio.Future[Any]:
        """One poll sends what all tasks have submitted in this turn of the loop."""
        if self._forked or not self._loop.is_running():
            self._attach()
        if self._soon is None:
            self._soon = self._loop.call_soon(self._send)
        return self._loop.create_future()

    def close(self) -> None:
        _pollers.discard(self)
        self._detach()
        self._native.close(0)
        self._resolve_inherited()
        self.futures.resolve()

    def __del__(self) -> None:
        if self._watched is not None:  # Its loop has ended, or that would have kept it alive.
            os.close(self._watched)

    def _send(self) -> None:
        self._soon = None
        self._poll()

    def _on_timer(self) -> None:
        self._timer = None
        self._poll()

    def _poll(self) -> None:
        if self not in _pollers:  # A loop that a child inherited still watches the parent's.
            return
        if self._forked:
            self._attach()
        due = self.futures.poll() + self._loop.time()
        # A timer that is early only polls once more, which is cheaper than moving it each time.
        if self._timer is None or due < self._timer.when() - 0.001:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = self._loop.call_at(due, self._on_timer)

    def _attach(self) -> None:
        self._detach()
        # There is none in a child that carries on in the loop that it was forked in.
        self._loop = asyncio._get_running_loop() or self._loop
        self._forked = False
        self._resolve_inherited()
        self._watched = os.dup(self._native.fd())
        self._loop.add_reader(self._watched, self._poll)
        self._soon = self._loop.call_soon(self._send)

    def _detach(self) -> None:
        for handle in (self._soon, self._timer):
            if handle is not None:
                handle.cancel()
        self._soon = self._timer = None
        if self._watched is not None:
            self._loop.remove_reader(self._watched)
            os.close(self._watched)
            self._watched = None

    def _leave_to_parent(self) -> None:
        # The loop's epoll set is shared with the parent, whose reader must stay in it. Its
        # descriptor stays open too, or the loop would take the next of that number for it.
        self._watched = None
        self._forked = True
        self._inherited += self.futures.disown()

    def _resolve_inherited(self) -> None:
        for future, unknown in self._inherited:
            if future.get_loop() is self._loop and not future.done():
                future.set_result(unknown)


_pollers: weakref.WeakSet[Poller] = weakref.WeakSet()


def _after_fork_in_child() -> None:
    for poller in _pollers:
        poller._leave_to_parent()


os.register_at_fork(after_in_child=_after_fork_in_child)
