"""Errors that users see as a message, never as a traceback."""


class TxtriageError(Exception):
    """Something failed. The message says what, where, and what to do about it."""

    exit_code = 1
    code: str | None = None  # For callers that must tell it from others, also across a socket.


class InputError(TxtriageError):
    """A file, flag or value that the user gave is wrong. Nothing was changed."""

    exit_code = 2
