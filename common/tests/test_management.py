import asyncio
import socket
import stat
from contextlib import aclosing

import pytest

from txtriage_base import management
from txtriage_base.errors import InputError, TxtriageError


async def echo(request):
    return request


async def refuse(request):
    raise (InputError if request["bad"] else TxtriageError)("no")


async def crash(_request):
    raise KeyError("bug")


async def hang(_request):
    await asyncio.Event().wait()


async def count(request):
    for number in range(request["to"]):
        yield {"number": number}


HANDLERS = {handler.__name__: handler for handler in (echo, refuse, crash, hang, count)}


@pytest.fixture
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("m") / "m.sock"


def while_serving(path, blocking_client):
    async def run():
        async with management.serve(path, HANDLERS):
            return await asyncio.to_thread(blocking_client)

    return asyncio.run(run())


def test_a_large_request_and_its_reply_arrive_whole(path):
    text = "é\n" * 500_000
    assert while_serving(path, lambda: management.call(path, "echo", text=text)) == {"text": text}


@pytest.mark.parametrize(
    ("op", "fields", "error", "message"),
    [
        ("refuse", {"bad": True}, InputError, "^no$"),
        ("refuse", {"bad": False}, management.RefusedError, "^no$"),
        ("crash", {}, management.RefusedError, "Internal error"),
        ("ecko", {}, InputError, "There are: echo"),
        ("hang", {"timeout_s": 0.05}, management.UnreachableError, "in time"),
    ],
)
def test_a_failure_is_raised_at_the_caller(path, op, fields, error, message):
    with pytest.raises(error, match=message):
        while_serving(path, lambda: management.call(path, op, **fields))


def test_junk_gets_an_error_and_the_conversation_goes_on(path):
    def converse():
        with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as lines:
            peer.connect(str(path))
            peer.sendall(b'\xff\n[1]\n{"op": []}\n{"op": "echo", "a": 1}\n')
            return [lines.readline() for _ in range(4)]

    *errors, answer = while_serving(path, converse)
    assert all(b'"error"' in error for error in errors)
    assert answer == b'{"a":1}\n'


def test_a_stream_yields_its_messages_and_raises_when_the_program_goes(path):
    async def run():
        async with aclosing(management.stream(path, "count", to=2)) as numbers:
            async with management.serve(path, HANDLERS):
                assert [await anext(numbers), await anext(numbers)] == [
                    {"number": 0},
                    {"number": 1},
                ]
            with pytest.raises(management.UnreachableError):
                await anext(numbers)

    asyncio.run(run())


def test_the_socket_is_private_and_is_removed_afterwards(path):
    assert while_serving(path, lambda: stat.S_IMODE(path.stat().st_mode)) == 0o600
    assert not path.exists()
    with pytest.raises(management.UnreachableError, match="Is its program running"):
        management.call(path, "echo")


def test_a_dead_programs_socket_is_replaced_but_a_live_ones_is_not(path):
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        with pytest.raises(InputError, match="Another program"):
            while_serving(path, dict)
    assert while_serving(path, lambda: management.call(path, "echo")) == {}


def test_a_file_in_the_way_is_kept(path):
    path.write_text("mine")
    with pytest.raises(InputError, match="Cannot listen"):
        while_serving(path, dict)
    assert path.read_text() == "mine"
