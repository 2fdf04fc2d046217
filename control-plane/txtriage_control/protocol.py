"""Another name for the numbers in txtriage_base.protocol that the control plane reckons with."""

from txtriage_base.protocol import (
    BATCH_HEAD_BYTES,
    DESCRIPTOR_BYTES,
    IPV4_UDP_BYTES,
    MAX_BATCH,
    MAX_WORKERS,
    REQUEST_HEAD_BYTES,
    ROCE_BYTES,
    STRIDES,
    TRIAGE_PORT,
    VERSION,
    Kind,
    size_class_of,
)

__all__ = [
    "BATCH_HEAD_BYTES",
    "DESCRIPTOR_BYTES",
    "IPV4_UDP_BYTES",
    "KIND_TICK",
    "MAX_BATCH",
    "MAX_WORKERS",
    "REQUEST_HEAD_BYTES",
    "ROCE_BYTES",
    "STRIDES",
    "TRIAGE_PORT",
    "VERSION",
    "size_class_of",
]

KIND_TICK = Kind.TICK
