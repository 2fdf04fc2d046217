"""Sets up splitting.p4: group n makes a replica for each of n results, and one for the release."""

from txtriage_base.protocol import MAX_BATCH
from txtriage_control.cabling import LOOP_PORT
from txtriage_control.tables.entries import MULTICAST_GROUPS, Entries, replication

RELEASE_REPLICA = MAX_BATCH + 1


def entries() -> Entries:
    for results in range(1, MAX_BATCH + 1):
        instances = [*range(1, results + 1), RELEASE_REPLICA]
        yield replication(MULTICAST_GROUPS, results, [(LOOP_PORT, number) for number in instances])
