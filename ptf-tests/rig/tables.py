"""The switch's tables and counters, through the control plane's own driver."""

import asyncio
from contextlib import AsyncExitStack

from txtriage_control.tables.changes import changes


class Tables:
    def __init__(self, connection, adapt=dict):
        """`adapt` turns the contents that tests state into those that the target needs."""
        self._adapt = adapt
        self._runner = asyncio.Runner()
        self._stack = AsyncExitStack()
        self._driver = self._runner.run(self._stack.enter_async_context(connection))
        self.contents = self._installed = self._runner.run(self._driver.read())

    def replace(self, contents):
        wanted = self._adapt(contents)
        for step in changes(self._installed, wanted):
            self._runner.run(self._driver.write(step))
        self.contents, self._installed = contents, wanted

    def add(self, *parts):
        self.replace(self.contents | {key: part[key] for part in parts for key in part})

    def remove(self, keys):
        self.replace({key: action for key, action in self.contents.items() if key not in keys})

    def clear(self, table):
        self.remove({key for key in self.contents if key.table == table})

    def counters(self):
        return self._runner.run(self._driver.counters())

    def close(self):
        self._runner.run(self._stack.aclose())
        self._runner.close()
