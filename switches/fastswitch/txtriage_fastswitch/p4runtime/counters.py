"""Indexed counters."""

from collections.abc import Iterator

from finsy.proto import p4i, p4r

from txtriage_fastswitch.native import Count, NativeSwitch
from txtriage_fastswitch.p4runtime.status import cells_of, check_modifying


class Counter:
    def __init__(self, switch: NativeSwitch, info: p4i.Counter) -> None:
        self._switch = switch
        self._info = info
        self._name = info.preamble.name

    def write(self, kind: p4r.Update.Type.ValueType, entry: p4r.CounterEntry) -> None:
        check_modifying(kind, "A counter")
        cells = cells_of(entry, self._info)
        if entry.HasField("data"):
            self._switch.write_counter(self._name, cells, *count_of(entry.data))

    def read(self, wanted: p4r.CounterEntry) -> Iterator[p4r.CounterEntry]:
        cells = cells_of(wanted, self._info)
        for index, count in zip(cells, self._switch.read_counter(self._name, cells), strict=True):
            yield p4r.CounterEntry(
                counter_id=self._info.preamble.id,
                index=p4r.Index(index=index),
                data=data_of(count, self._info.spec),
            )


def count_of(data: p4r.CounterData) -> Count:
    return data.packet_count, data.byte_count


def data_of(count: Count, spec: p4i.CounterSpec) -> p4r.CounterData:
    packets, byte_count = count
    return p4r.CounterData(
        packet_count=0 if spec.unit == p4i.CounterSpec.BYTES else packets % 2**63,
        byte_count=0 if spec.unit == p4i.CounterSpec.PACKETS else byte_count % 2**63,
    )
