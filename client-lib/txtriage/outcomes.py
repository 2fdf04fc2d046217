"""The ways in which a transaction can fail to commit."""


class TransactionError(Exception):
    """The transaction is not known to have committed."""

    def __init__(self, result: bytes = b"") -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.__doc__ or ""


class RolledBackError(TransactionError):
    """The procedure chose to abort, and changed nothing. `result` holds what it returned."""


class ConflictError(TransactionError):
    """The transaction lost to a concurrent one, and changed nothing. Call it again."""


class BadCallError(TransactionError):
    """The server has no such procedure, or the procedure refuses these arguments."""


class OutOfResourcesError(TransactionError):
    """The database has run out of memory or disk. Nothing was changed."""


class OverloadedError(TransactionError):
    """The server was too busy until the timeout, and ran nothing. Send less."""


class OutcomeUnknownError(TransactionError):
    """The transaction ran once or not at all. Read what it would have written to find out."""


class NotSentError(TransactionError):
    """No connection had room before the timeout, so nothing ran. Is the server up?"""


# In the order of the C++ Status, after kCommitted.
_ERRORS = (
    RolledBackError,
    ConflictError,
    BadCallError,
    OutOfResourcesError,
    OverloadedError,
    OutcomeUnknownError,
    NotSentError,
)


def result_of(status: int, result: bytes) -> bytes:
    """Return a committed transaction's result, or raise what its status stands for."""
    if status != 0:
        raise _ERRORS[status - 1](result)
    return result
