"""A program's entities, as P4Runtime writes and reads them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from finsy.proto import p4i, p4r
from grpc import StatusCode

from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime import direct
from txtriage_fastswitch.p4runtime.counters import Counter
from txtriage_fastswitch.p4runtime.meters import Meter
from txtriage_fastswitch.p4runtime.packets import ControllerHeaders
from txtriage_fastswitch.p4runtime.replication import Replication
from txtriage_fastswitch.p4runtime.status import StatusError, invalid, unimplemented
from txtriage_fastswitch.p4runtime.tables import Table
from txtriage_fastswitch.translator.program import Json
from txtriage_fastswitch.translator.tables import parameter_bits

_T = TypeVar("_T")

# The entities that the switch does not serve: the field with their id, and their P4Info section.
_UNSERVED = {
    "action_profile_member": ("action_profile_id", "action_profiles"),
    "action_profile_group": ("action_profile_id", "action_profiles"),
    "digest_entry": ("digest_id", "digests"),
    "extern_entry": ("extern_id", "externs"),
    "register_entry": ("register_id", "registers"),
    "value_set_entry": ("value_set_id", "value_sets"),
}


class Device:
    """The state of a freshly loaded program. Making one does not touch the switch."""

    def __init__(self, switch: NativeSwitch, config: p4r.ForwardingPipelineConfig) -> None:
        info, program = config.p4info, json.loads(config.p4_device_config)
        tables = {each["name"]: each for stage in program["pipelines"] for each in stage["tables"]}
        _check_agreement(info, program, tables)
        actions = {action.preamble.id: action for action in info.actions}
        names = {action["id"]: action["name"] for action in program["actions"]}
        self.config = config
        self.controller_headers = ControllerHeaders(info)
        self._switch = switch
        self._replication = Replication(switch)
        self._counters = {each.preamble.id: Counter(switch, each) for each in info.counters}
        self._meters = {each.preamble.id: Meter(switch, each) for each in info.meters}
        specs = {each.direct_table_id: each.spec for each in info.direct_counters}
        try:
            self._tables = {
                each.preamble.id: Table(
                    switch,
                    each,
                    actions,
                    tables[each.preamble.name],
                    names,
                    specs.get(each.preamble.id),
                )
                for each in info.tables
            }
        except KeyError as error:
            raise invalid(
                f"The P4Info refers to an unknown action or match kind: {error}."
            ) from None

    def write(self, updates: Iterable[p4r.Update]) -> list[StatusError | None]:
        """Apply the updates in order, and return what became of each."""
        results: list[StatusError | None] = []
        for update in updates:
            try:
                self._write(update.type, update.entity)
                results.append(None)
            except StatusError as error:
                results.append(error)
        self._switch.wait()
        return results

    def _write(self, kind: p4r.Update.Type.ValueType, entity: p4r.Entity) -> None:
        if kind not in (p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE):
            raise invalid("An update is an INSERT, a MODIFY or a DELETE.")
        match entity.WhichOneof("entity"):
            case "table_entry":
                entry = entity.table_entry
                _one(self._tables, entry.table_id, "table").write(kind, entry)
            case "counter_entry":
                cells = entity.counter_entry
                _one(self._counters, cells.counter_id, "counter").write(kind, cells)
            case "meter_entry":
                meter = entity.meter_entry
                _one(self._meters, meter.meter_id, "meter").write(kind, meter)
            case "direct_counter_entry":
                table = _one(
                    self._tables, entity.direct_counter_entry.table_entry.table_id, "table"
                )
                direct.write_counter(table, kind, entity.direct_counter_entry)
            case "direct_meter_entry":
                table = _one(self._tables, entity.direct_meter_entry.table_entry.table_id, "table")
                direct.write_meter(table, kind, entity.direct_meter_entry)
            case "packet_replication_engine_entry":
                self._replication.write(kind, entity.packet_replication_engine_entry)
            case other:
                raise unimplemented(other) if other else invalid("The update has no entity.")

    def read(self, wanted: p4r.Entity) -> Iterator[p4r.Entity]:
        kind = wanted.WhichOneof("entity")
        if kind is None:
            raise invalid("The read names no entity.")
        for found in self._read(kind, getattr(wanted, kind)):
            yield p4r.Entity(**{kind: found})

    def _read(self, kind: str, wanted: Any) -> Iterator[Any]:
        match kind:
            case "table_entry":
                for table in _some(self._tables, wanted.table_id, "table"):
                    yield from table.read(wanted)
            case "counter_entry":
                for counter in _some(self._counters, wanted.counter_id, "counter"):
                    yield from counter.read(wanted)
            case "meter_entry":
                for meter in _some(self._meters, wanted.meter_id, "meter"):
                    yield from meter.read(wanted)
            case "direct_counter_entry":
                for table in _some(self._tables, wanted.table_entry.table_id, "table"):
                    yield from direct.read_counters(table, wanted)
            case "direct_meter_entry":
                for table in _some(self._tables, wanted.table_entry.table_id, "table"):
                    yield from direct.read_meters(table, wanted)
            case "packet_replication_engine_entry":
                yield from self._replication.read(wanted)
            case _:
                self._require_none(kind, wanted)

    def _require_none(self, kind: str, wanted: Any) -> None:
        """A wildcard read of what the program lacks is empty, whether or not it could be served."""
        id_field, section = _UNSERVED[kind]
        if getattr(self.config.p4info, section):
            raise unimplemented(kind)
        if wanted_id := getattr(wanted, id_field):
            raise StatusError(StatusCode.NOT_FOUND, f"The P4Info has no {id_field} {wanted_id}.")


def _one(objects: Mapping[int, _T], wanted_id: int, kind: str) -> _T:
    if wanted_id not in objects:
        raise StatusError(StatusCode.NOT_FOUND, f"The P4Info has no {kind} with id {wanted_id}.")
    return objects[wanted_id]


def _some(objects: Mapping[int, _T], wanted_id: int, kind: str) -> Iterable[_T]:
    """Id 0 is a wildcard."""
    return [_one(objects, wanted_id, kind)] if wanted_id else objects.values()


def _check_agreement(info: p4i.P4Info, program: Json, tables: Mapping[str, Json]) -> None:
    """Refuse a P4Info that describes another program."""
    arrays = [*program["counter_arrays"], *program["meter_arrays"]]
    compiled = {
        *((name, len(table["key"])) for name, table in tables.items()),
        *((each["name"], *parameter_bits(each)) for each in program["actions"]),
        *((each["name"], each["size"]) for each in arrays if not each["is_direct"]),
    }
    described = [
        *((each.preamble.name, len(each.match_fields)) for each in info.tables),
        *((each.preamble.name, *(p.bitwidth for p in each.params)) for each in info.actions),
        *((each.preamble.name, each.size) for each in info.counters),
        *((each.preamble.name, each.size) for each in info.meters),
    ]
    for shape in described:
        if shape not in compiled:
            raise invalid(f"The P4Info and the JSON disagree on {shape[0]}. Compile both together.")
