"""Keeps a deployment up: restarts what dies, and answers `status` and `down`."""

import asyncio
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from txtriage_base import management
from txtriage_base.errors import TxtriageError
from txtriage_base.management import Message
from txtriage_testbed.node import MachineLostError
from txtriage_testbed.testbed import Testbed

WATCH_SECONDS = 1
# A process that dies this often in this time is not going to recover.
MOST_RESTARTS = 5
RESTART_WINDOW_SECONDS = 60

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, testbed: Testbed, workload: str) -> None:
        self._testbed = testbed
        self._workload = workload
        self._started = time.monotonic()
        self._restarts: dict[str, list[float]] = defaultdict(list)
        self._obituaries: dict[str, str] = {}
        self._down = asyncio.Event()

    def run(self, on_ready: Callable[[], None]) -> None:
        """Return when told to go down. Raise if a host is lost, or a process keeps dying."""
        asyncio.run(self._serve(on_ready))

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        handlers = {"status": self._status, "down": self._go_down}
        async with management.serve(self._testbed.socket("testbed"), handlers):
            on_ready()
            while not self._down.is_set():
                await asyncio.to_thread(self._watch)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._down.wait(), WATCH_SECONDS)
            await asyncio.sleep(0.01)  # The reply to `down` is still to be written.

    def _watch(self) -> None:
        for name, exit_code in self._testbed.exit_codes().items():
            if exit_code is not None:
                self._restart(name, self._testbed.obituary(name, exit_code))
        try:
            if management.is_listening(self._testbed.socket("controller")):
                self._testbed.follow_controller()
        except MachineLostError:
            raise
        except TxtriageError as error:
            log.warning("%s", error)

    def _restart(self, name: str, obituary: TxtriageError) -> None:
        self._obituaries[name] = str(obituary)
        now = time.monotonic()
        recent = [at for at in self._restarts[name] if now - at < RESTART_WINDOW_SECONDS]
        if len(recent) >= MOST_RESTARTS:
            raise obituary
        log.warning("%s\nStarting it again.", obituary)
        self._restarts[name].append(now)
        self._testbed.launch(self._testbed.programs[name])

    async def _status(self, _: Message) -> Message:
        testbed = self._testbed
        exit_codes = await asyncio.to_thread(testbed.exit_codes)
        return {
            "pid": os.getpid(),
            "up_seconds": time.monotonic() - self._started,
            "workload": self._workload,
            "deployment": testbed.deployment.model_dump(mode="json", exclude_none=True),
            "loads": {name: host.name for name, host in testbed.loads.items()},
            "processes": {
                name: {
                    "host": testbed.programs[name].node.name,
                    "running": exit_code is None,
                    "restarts": len(self._restarts[name]),
                    "last_death": self._obituaries.get(name),
                }
                for name, exit_code in exit_codes.items()
            },
        }

    async def _go_down(self, _: Message) -> Message:
        self._down.set()
        return {"pid": os.getpid()}
