"""Both ends of a management socket: newline-delimited JSON on a Unix socket.

A request is `{"op": ..., ...}`. The reply is one object, or `{"error": "..."}`.
An error may also have `"bad_input": true`, and a `code` for programs to act on.
"""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from txtriage_base.errors import InputError, TxtriageError

Message = dict[str, Any]
Handler = Callable[[Message], Awaitable[Message] | AsyncGenerator[Message, None]]

# The longest messages are a server's list of connections and a load generator's histogram.
MAX_MESSAGE_BYTES = 16 << 20
DEFAULT_TIMEOUT_S = 30.0

log = logging.getLogger(__name__)


class UnreachableError(TxtriageError):
    """Nothing listens on the socket, or the program went away or silent before it answered."""

    code = "unreachable"

    def __init__(self, message: str, path: Path | None = None) -> None:
        super().__init__(message)
        self.path = path


class UnfinishedError(TxtriageError):
    """The time that a request allowed is over. The work goes on."""

    code = "unfinished"


class RefusedError(TxtriageError):
    """The program answered with an error."""


def call(path: Path, op: str, /, *, timeout_s: float = DEFAULT_TIMEOUT_S, **fields: Any) -> Message:
    """Send one request and wait for its reply."""
    with _reaching(path, op), socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(timeout_s)
        peer.connect(str(path))
        peer.sendall(_encode({"op": op, **fields}))
        with peer.makefile("rb") as lines:
            return _decode_reply(lines.readline(MAX_MESSAGE_BYTES))


async def call_async(
    path: Path, op: str, *, timeout_s: float = DEFAULT_TIMEOUT_S, **fields: Any
) -> Message:
    """`call`, for asyncio."""
    with _reaching(path, op):
        async with asyncio.timeout(timeout_s), aclosing(stream(path, op, **fields)) as replies:
            return await anext(replies)


async def stream(path: Path, op: str, **fields: Any) -> AsyncGenerator[Message, None]:
    """Yield every reply to one request, until the program goes away: then raise."""
    with _reaching(path, op):
        reader, writer = await asyncio.open_unix_connection(path, limit=MAX_MESSAGE_BYTES)
        try:
            writer.write(_encode({"op": op, **fields}))
            while True:
                yield _decode_reply(await reader.readline())
        finally:
            writer.close()


def is_listening(path: Path) -> bool:
    """Programs listen only once they are ready, so this also tells that."""
    with socket.socket(socket.AF_UNIX) as peer:
        try:
            peer.connect(str(path))
        except OSError:
            return False
        return True


def require_unused(path: Path) -> None:
    """A dead program's socket may be replaced, but not a live one's."""
    if is_listening(path):
        raise InputError(f"Another program listens on {path}. Stop it, or choose another path.")


@asynccontextmanager
async def serve(path: Path, handlers: Mapping[str, Handler]) -> AsyncIterator[None]:
    """Answer requests while the block runs. A handler returns its reply, or yields a stream."""
    conversations: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        conversation = asyncio.create_task(_converse(handlers, reader, writer))
        conversations.add(conversation)
        conversation.add_done_callback(conversations.discard)

    server = await asyncio.start_unix_server(accept, sock=_bind(path), limit=MAX_MESSAGE_BYTES)
    try:
        yield
    finally:
        server.close()
        _unlink_socket(path)
        for conversation in conversations:
            conversation.cancel()
        await asyncio.gather(*conversations, return_exceptions=True)


def _bind(path: Path) -> socket.socket:
    require_unused(path)
    listener = socket.socket(socket.AF_UNIX)
    try:
        _unlink_socket(path)
        listener.bind(str(path))
        path.chmod(0o600)  # Nobody can connect before this, because it does not listen yet.
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {path}: {error.strerror or error}.") from None
    return listener


def _unlink_socket(path: Path) -> None:
    if path.is_socket():
        path.unlink(missing_ok=True)


async def _converse(
    handlers: Mapping[str, Handler], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    # readline raises ValueError for a line past the limit, which ends the conversation.
    try:
        with suppress(ConnectionError, ValueError):
            while line := await reader.readline():
                async with aclosing(_replies(handlers, line)) as replies:
                    async for reply in replies:
                        writer.write(_encode(reply))
                        await writer.drain()
    finally:
        writer.close()


async def _replies(handlers: Mapping[str, Handler], line: bytes) -> AsyncGenerator[Message, None]:
    try:
        request = _decode(line)
        op = request.pop("op", None)
        if not isinstance(op, str) or op not in handlers:
            raise InputError(f"There is no op {op!r}. There are: {', '.join(handlers)}.")
        answer = handlers[op](request)
        if isinstance(answer, Awaitable):
            yield await answer
        else:
            async with aclosing(answer):
                async for reply in answer:
                    yield reply
    except InputError as error:
        yield {"error": str(error), "bad_input": True}
    except TxtriageError as error:
        yield {"error": str(error)} | ({"code": error.code} if error.code else {})
    except Exception as error:
        log.exception("A management request failed")
        yield {"error": f"Internal error: {error!r}. The program's log has the details."}


@contextmanager
def _reaching(path: Path, op: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise UnreachableError(f"{path} did not answer `{op}` in time.", path) from None
    except PermissionError:
        raise UnreachableError(f"{path} belongs to another user. Try sudo.", path) from None
    except OSError as error:
        cause = f"{error.strerror or error}. Is its program running?"
        raise UnreachableError(f"Cannot reach {path}: {cause}", path) from None


def _encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def _decode(line: bytes) -> Message:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise InputError(f"A management message is one JSON object on a line, not {line[:60]!r}.")
    return message


def _decode_reply(line: bytes) -> Message:
    if not line.endswith(b"\n"):
        raise ConnectionResetError("it closed the connection")
    reply = _decode(line)
    if "error" in reply:
        error = (InputError if reply.get("bad_input") else RefusedError)(reply["error"])
        error.code = reply.get("code")
        raise error
    return reply
