"""Indexed counters."""

from collections.abc import Iterator

from finsy.proto import p4i, p4r
from grpc import StatusCode

from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime.status import StatusError, invalid


class Counter:
    def __init__(self, switch: NativeSwitch, info: p4i.Counter) -> None:
        self._switch = switch
        self._info = info
        self._name = info.preamble.name

    def write(self, kind: p4r.Update.Type.ValueType, entry: p4r.CounterEntry) -> None:
        if kind != p4r.Update.MODIFY:
            raise invalid("A counter can only be modified.")
        data = entry.data
        self._switch.write_counter(
            self._name, self._cells(entry), data.packet_count, data.byte_count
        )

    def read(self, wanted: p4r.CounterEntry) -> Iterator[p4r.CounterEntry]:
        cells, unit = self._cells(wanted), self._info.spec.unit
        counts = self._switch.read_counter(self._name, cells)
        for index, (packets, byte_count) in zip(cells, counts, strict=True):
            data = p4r.CounterData(
                packet_count=0 if unit == p4i.CounterSpec.BYTES else packets % 2**63,
                byte_count=0 if unit == p4i.CounterSpec.PACKETS else byte_count % 2**63,
            )
            yield p4r.CounterEntry(
                counter_id=self._info.preamble.id, index=p4r.Index(index=index), data=data
            )

    def _cells(self, entry: p4r.CounterEntry) -> range:
        if not entry.HasField("index"):
            return range(self._info.size)
        index = entry.index.index
        if not 0 <= index < self._info.size:
            code = StatusCode.INVALID_ARGUMENT if index < 0 else StatusCode.OUT_OF_RANGE
            raise StatusError(code, f"{self._name} has indices from 0 to {self._info.size - 1}.")
        return range(index, index + 1)
