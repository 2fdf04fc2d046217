"""Sets up ticks.p4: the clone that takes a tick to the next queue. Staging uses it too."""

from txtriage_control.cabling import LOOP_PORT
from txtriage_control.tables.entries import CLONE_SESSIONS, Entries, replication

LOOP_SESSION = 1


def entries() -> Entries:
    yield replication(CLONE_SESSIONS, LOOP_SESSION, [(LOOP_PORT, 1)])
