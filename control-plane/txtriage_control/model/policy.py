"""The policy: how the switch batches, reorders, steers and converts requests."""

import re
from ipaddress import IPv4Network
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from txtriage_base.protocol import ALL_STRIDES
from txtriage_control.model.settings import (
    Byte,
    DumpedAsRanges,
    Listed,
    Name,
    Number,
    Ranges,
    SettingError,
    Settings,
    Word,
    one_of,
    quoted,
)

DIRECT = "direct"

BatchSize = Annotated[Number, Field(ge=1)]
EntryBytes = Annotated[int, one_of(tuple(ALL_STRIDES.values()))]
Network = Annotated[IPv4Network, BeforeValidator(str)]  # Or a number would pass for an address.


def _worker_choice(value: object) -> str | int:
    choice = str(value).lower()
    if choice in ("client", "affinity"):
        return choice
    if re.fullmatch("[0-9]{1,3}", choice):
        return int(choice)
    raise ValueError(f"expected client, affinity or a number, not {quoted(value)}.")


class Rule(Settings):
    """(partition, type, affinity, network) -> (queue, priority, size). An empty list matches all.

    A queue belongs to one worker, so each worker has its own queue of each name. `worker`
    chooses among the partition's workers, counting from 0 and round again.
    """

    partition: Annotated[tuple[Number, ...], Ranges, DumpedAsRanges] = ()
    type: Annotated[tuple[str, ...], Listed] = ()
    affinity: Annotated[tuple[Byte, ...], Ranges, DumpedAsRanges] = ()
    network: Annotated[tuple[Network, ...], Listed] = ()

    queue: Name = "default"
    each: Annotated[
        tuple[Annotated[Literal["partition", "type", "affinity"], Word], ...], Listed
    ] = ()
    worker: Annotated[str | int, PlainValidator(_worker_choice)] = "client"
    priority: Byte = 0
    batch_size: BatchSize | None = None
    entry_bytes: EntryBytes | None = None

    @property
    def matches_on_network(self) -> bool:
        return bool(self.network) and all(network.prefixlen for network in self.network)

    @model_validator(mode="after")
    def _check_affinities(self) -> Self:
        if not self.affinity and ("affinity" in self.each or self.worker == "affinity"):
            key = "worker" if self.worker == "affinity" else "each"
            raise SettingError("list the rule's affinities too, as in `affinity: 0-9`.", key)
        if self.affinity and self.queue == DIRECT:
            raise SettingError(
                "only whole partitions, types and networks can go direct.", "affinity"
            )
        return self


class Policy(Settings):
    """The first rule that matches a request decides. The rest go to the queue `default`."""

    rss: Annotated[Literal["off", "standard", "semantic"], Word] = "semantic"
    find_ports: Annotated[Literal["auto", "compute", "probe"], Word] = "auto"
    batching: Annotated[Literal["off", "fixed", "adaptive"], Word] = "adaptive"
    window: Annotated[Byte, Field(ge=1)] = 4
    batch_size: BatchSize | None = None
    entry_bytes: EntryBytes | None = None
    sort: bool | None = None
    rdma: Annotated[Literal["off", "stage", "full"], Word] = "off"
    server_reorder: bool = False
    rules: tuple[Rule, ...] = ()


BYPASS = Policy(rss="standard", batching="off")
