"""Indexed meters. Packets do not change a meter's rates, so reads are answered from here."""

from collections.abc import Iterator

from finsy.proto import p4i, p4r

from txtriage_fastswitch.native import NativeSwitch, Rates
from txtriage_fastswitch.p4runtime.status import cells_of, check_modifying, invalid, unimplemented


class Meter:
    def __init__(self, switch: NativeSwitch, info: p4i.Meter) -> None:
        self._switch = switch
        self._info = info
        self._rates: list[Rates | None] = [None] * info.size

    def write(self, kind: p4r.Update.Type.ValueType, entry: p4r.MeterEntry) -> None:
        check_modifying(kind, "A meter")
        refuse_colour_counts(entry.HasField("counter_data"))
        cells = cells_of(entry, self._info)
        rates = rates_of(entry.config) if entry.HasField("config") else None
        self._switch.write_meter(self._info.preamble.name, cells, rates)
        self._rates[cells.start : cells.stop] = [rates] * len(cells)

    def read(self, wanted: p4r.MeterEntry) -> Iterator[p4r.MeterEntry]:
        refuse_colour_counts(wanted.HasField("counter_data"))
        for index in cells_of(wanted, self._info):
            yield p4r.MeterEntry(
                meter_id=self._info.preamble.id,
                index=p4r.Index(index=index),
                config=config_of(self._rates[index]),
            )


def rates_of(config: p4r.MeterConfig) -> Rates:
    rates = Rates(config.cir, config.cburst, config.pir, config.pburst)
    if min(rates) < 0:
        raise invalid("A meter's rates and bursts cannot be negative.")
    if rates.cir > rates.pir:
        raise invalid("A meter's peak rate (pir) must be at least its committed rate (cir).")
    if config.eburst:
        raise invalid("A meter has two rates, and so no eburst.")
    return rates


def config_of(rates: Rates | None) -> p4r.MeterConfig | None:
    return None if rates is None else p4r.MeterConfig(**rates._asdict())


def refuse_colour_counts(are_wanted: bool) -> None:
    if are_wanted:
        raise unimplemented("a meter's counts by colour")
