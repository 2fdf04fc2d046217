import asyncio
import inspect

import pytest

from .stand_ins import Server


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Give each `async def` test an event loop of its own."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@pytest.fixture
def sockets(tmp_path_factory):
    """A folder whose path is short enough for Unix sockets."""
    return tmp_path_factory.mktemp("c")


@pytest.fixture
def server(sockets):
    return Server(sockets / "server.sock")
