"""The numbers of the wire protocol that the control plane reckons with (p4src/shared/)."""

VERSION = 1
KIND_TICK = 5
TRIAGE_PORT = 7424
MAX_WORKERS = 256
MAX_BATCH = 32

IPV4_UDP_BYTES = 28
ROCE_BYTES = 16  # The base transport header and the ICRC.
BATCH_HEAD_BYTES = 12  # The preamble and the batch header.
REQUEST_HEAD_BYTES = 24  # The preamble, the envelope and the trailer.
DESCRIPTOR_BYTES = 8

# The bytes that an entry of each size class takes in a batch.
STRIDES = (12, 32, 128)


def size_class_of(argument_bytes: int) -> int:
    """The smallest size class that holds the arguments, or len(STRIDES) if none does."""
    return sum(stride < DESCRIPTOR_BYTES + argument_bytes for stride in STRIDES)
