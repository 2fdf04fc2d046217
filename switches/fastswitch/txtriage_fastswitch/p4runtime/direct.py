"""A table's direct counter and direct meter, as entities of their own."""

from collections.abc import Iterator

from finsy.proto import p4r

from txtriage_fastswitch.p4runtime.counters import count_of
from txtriage_fastswitch.p4runtime.keys import Identity
from txtriage_fastswitch.p4runtime.meters import config_of, rates_of, refuse_colour_counts
from txtriage_fastswitch.p4runtime.status import check_modifying
from txtriage_fastswitch.p4runtime.tables import Table


def write_counter(
    table: Table, kind: p4r.Update.Type.ValueType, entry: p4r.DirectCounterEntry
) -> None:
    check_modifying(kind, "A direct counter")
    table.require(table.has_counter, "counter", entry.table_entry)
    identity = table.existing(entry.table_entry)
    if entry.HasField("data"):
        table.set_count(identity, count_of(entry.data))


def write_meter(table: Table, kind: p4r.Update.Type.ValueType, entry: p4r.DirectMeterEntry) -> None:
    check_modifying(kind, "A direct meter")
    table.require(table.has_meter, "meter", entry.table_entry)
    refuse_colour_counts(entry.HasField("counter_data"))
    rates = rates_of(entry.config) if entry.HasField("config") else None
    table.set_rates(table.existing(entry.table_entry), rates)


def read_counters(table: Table, wanted: p4r.DirectCounterEntry) -> Iterator[p4r.DirectCounterEntry]:
    identities = _named(table, table.has_counter, "counter", wanted.table_entry)
    for identity, data in zip(identities, table.counts(identities), strict=True):
        yield p4r.DirectCounterEntry(table_entry=table.keys.message(identity), data=data)


def read_meters(table: Table, wanted: p4r.DirectMeterEntry) -> Iterator[p4r.DirectMeterEntry]:
    refuse_colour_counts(table.has_meter and wanted.HasField("counter_data"))
    for identity in _named(table, table.has_meter, "meter", wanted.table_entry):
        config = config_of(table.rates(identity))
        yield p4r.DirectMeterEntry(table_entry=table.keys.message(identity), config=config)


def _named(table: Table, is_there: bool, resource: str, wanted: p4r.TableEntry) -> list[Identity]:
    """A wildcard finds nothing in a table without the resource. One entry must have it."""
    if not wanted.match and not wanted.is_default_action:
        return table.matching(wanted) if is_there else []
    table.require(is_there, resource, wanted)
    return [table.existing(wanted)]
