"""BMv2, the P4 consortium's reference switch."""

import shutil
from dataclasses import replace

from txtriage_base import protocol
from txtriage_base.errors import TxtriageError
from txtriage_control.targets.embedded import EMBEDDED
from txtriage_control.targets.target import Launch, Target

EXECUTABLE = "simple_switch_grpc"

# BMv2 aborts if a packet grows by more than this. The worst case is the shortest request turning
# into a full batch over RoCE.
GROWTH_BYTES = 512
_ENTRY_ROOM = (
    GROWTH_BYTES
    + (protocol.REQUEST_HEAD_BYTES + protocol.STRIDES[0])
    - (protocol.BATCH_HEAD_BYTES + protocol.ROCE_BYTES)
)

# Each result of a packet takes a place in an egress queue, which has 64.
_MOST_ITEMS = 32


def find_bmv2() -> str:
    if path := shutil.which(EXECUTABLE):
        return path
    raise TxtriageError(
        f"{EXECUTABLE} is not on PATH. Install BMv2 (docs/p4.md says where from), "
        "or use the embedded switch."
    )


def _command(launch: Launch) -> list[str]:
    return [find_bmv2(), "--log-level", "warn", *launch.simple_switch_flags()]


BMV2 = Target(
    name="bmv2",
    limits=replace(
        EMBEDDED.limits,
        name="BMv2",
        batch_sizes=tuple(min(_ENTRY_ROOM // s, _MOST_ITEMS) for s in protocol.STRIDES),
        wide_batch_bytes=_ENTRY_ROOM,
        max_results=_MOST_ITEMS,
    ),
    driver="txtriage_control.drivers.p4runtime.driver",
    program="p4/v1model",
    shortest_tick_us=20_000,
    tick_us_per_queue=4000,
    most_in_flight=48,  # Its egress queues hold 64 packets.
    command=_command,
    find=find_bmv2,
    reads_sysfs=True,
)
