"""The txtriage client: runs stored procedures exactly once, through a triaging switch or none."""

from txtriage._native import MAX_ARGUMENT_BYTES
from txtriage.asynchronous import AsyncClient, connect_async
from txtriage.blocking import Client, connect
from txtriage.endpoint import Counts, Options
from txtriage.outcomes import (
    BadCallError,
    ConflictError,
    NotSentError,
    OutcomeUnknownError,
    OutOfResourcesError,
    OverloadedError,
    RolledBackError,
    TransactionError,
)

__all__ = [
    "MAX_ARGUMENT_BYTES",
    "AsyncClient",
    "BadCallError",
    "Client",
    "ConflictError",
    "Counts",
    "NotSentError",
    "Options",
    "OutOfResourcesError",
    "OutcomeUnknownError",
    "OverloadedError",
    "RolledBackError",
    "TransactionError",
    "connect",
    "connect_async",
]
