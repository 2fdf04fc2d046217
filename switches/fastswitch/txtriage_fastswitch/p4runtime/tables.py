"""One table's entries, by the rules of section 9.1 of the P4Runtime specification."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from finsy.proto import p4i, p4r
from grpc import StatusCode

from txtriage_fastswitch.native import Call, Count, NativeSwitch, Rates
from txtriage_fastswitch.p4runtime.counters import count_of, data_of
from txtriage_fastswitch.p4runtime.keys import Identity, Keys
from txtriage_fastswitch.p4runtime.meters import config_of, rates_of, refuse_colour_counts
from txtriage_fastswitch.p4runtime.status import (
    StatusError,
    check_presence,
    decode,
    encode,
    invalid,
    unimplemented,
)
from txtriage_fastswitch.translator.program import Json
from txtriage_fastswitch.translator.tables import constant_arguments, constant_entries


@dataclass(frozen=True)
class _Entry:
    call: Call
    metadata: bytes = b""
    controller_metadata: int = 0
    rates: Rates | None = None


class Table:
    """`compiled` is the table in the BMv2 JSON, and `action_names` that JSON's actions by id."""

    def __init__(
        self,
        switch: NativeSwitch,
        info: p4i.Table,
        actions: Mapping[int, p4i.Action],
        compiled: Json,
        action_names: Mapping[int, str],
        counter_spec: p4i.CounterSpec | None = None,
    ) -> None:
        self._switch = switch
        self._info = info
        self._name = info.preamble.name
        self.keys = Keys(info)
        self.has_counter: bool = compiled["with_counters"]
        self.has_meter = bool(compiled["direct_meters"])
        self._counter_spec = counter_spec or p4i.CounterSpec()
        self._scopes = {reference.id: reference.scope for reference in info.action_refs}
        self._actions = {action_id: actions[action_id] for action_id in self._scopes}
        self._actions_by_name = {action.preamble.name: action for action in self._actions.values()}
        self._size = compiled["max_size"]

        def entry_of(call: Json) -> _Entry:
            return _Entry(Call(action_names[call["action_id"]], tuple(constant_arguments(call))))

        self._default = self._initial_default = entry_of(compiled["default_entry"])
        self._is_default_const = compiled["default_entry"].get("action_const", False)
        widths = [field.bitwidth for field in info.match_fields]
        self._entries = {
            (key, priority): entry_of(call)
            for key, priority, call in constant_entries(compiled, widths)
        }

    def write(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> None:
        if entry.idle_timeout_ns:
            raise unimplemented("idle timeouts")
        refuse_colour_counts(entry.HasField("meter_counter_data"))
        if entry.HasField("counter_data"):
            self.require(self.has_counter, "counter", entry)
        if entry.HasField("meter_config"):
            self.require(self.has_meter, "meter", entry)
        if entry.is_default_action:
            self._write_default(kind, entry)
            return
        if self._info.is_const_table:
            raise StatusError(StatusCode.PERMISSION_DENIED, f"{self._name} has constant entries.")
        identity = self.keys.identity(entry)
        written = None if kind == p4r.Update.DELETE else self._entry(entry)
        inserting = kind == p4r.Update.INSERT
        check_presence(inserting, identity in self._entries, f"This entry of {self._name}")
        if inserting and len(self._entries) >= self._size:
            message = f"{self._name} is full with {self._size} entries."
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        if written:
            count = count_of(entry.counter_data) if entry.HasField("counter_data") else None
            call, rates = written.call, written.rates
            self._switch.write_entry(self._name, *identity, call, count=count, rates=rates)
            self._entries[identity] = written
        else:
            self._switch.write_entry(self._name, *identity, None)
            del self._entries[identity]

    def read(self, wanted: p4r.TableEntry) -> Iterator[p4r.TableEntry]:
        if wanted.is_default_action:
            message = p4r.TableEntry(table_id=self._info.preamble.id, is_default_action=True)
            yield self._completed(message, self._default)
            return
        refuse_colour_counts(self.has_meter and wanted.HasField("meter_counter_data"))
        identities = self.matching(wanted)
        is_counted = self.has_counter and wanted.HasField("counter_data")
        counts = iter(self.counts(identities) if is_counted else ())
        for identity in identities:
            message = self._completed(self.keys.message(identity), self._entries[identity])
            if is_counted:
                message.counter_data.CopyFrom(next(counts))
            if wanted.HasField("meter_config") and (config := config_of(self.rates(identity))):
                message.meter_config.CopyFrom(config)
            if wanted.action.action.action_id in (0, message.action.action.action_id):
                yield message

    def matching(self, wanted: p4r.TableEntry) -> list[Identity]:
        """The entries with that match and priority. Either may be left out."""
        identities = [self.keys.identity(wanted)] if wanted.match else self._entries
        return [
            (key, priority)
            for key, priority in identities
            if (key, priority) in self._entries and wanted.priority in (0, priority)
        ]

    def existing(self, entry: p4r.TableEntry) -> Identity:
        identity = self.keys.identity(entry)
        check_presence(False, identity in self._entries, f"This entry of {self._name}")
        return identity

    def require(self, is_there: bool, resource: str, entry: p4r.TableEntry) -> None:
        """Refuse the use of a direct counter or meter that the entry cannot have."""
        if not is_there:
            raise invalid(f"{self._name} has no direct {resource}.")
        if entry.is_default_action:
            raise unimplemented(f"a direct {resource} on a default entry")

    def counts(self, identities: list[Identity]) -> list[p4r.CounterData]:
        counts = self._switch.read_direct_counters(self._name, identities)
        return [data_of(count, self._counter_spec) for count in counts]

    def set_count(self, identity: Identity, count: Count) -> None:
        self._switch.write_direct_counter(self._name, *identity, count)

    def rates(self, identity: Identity) -> Rates | None:
        return self._entries[identity].rates

    def set_rates(self, identity: Identity, rates: Rates | None) -> None:
        self._switch.write_direct_meter(self._name, *identity, rates)
        self._entries[identity] = replace(self._entries[identity], rates=rates)

    def _write_default(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> None:
        if kind != p4r.Update.MODIFY or entry.match or entry.priority:
            raise invalid("A default entry can only be modified, and has no match or priority.")
        if self._is_default_const:
            message = f"{self._name} has a constant default action."
            raise StatusError(StatusCode.PERMISSION_DENIED, message)
        self._default = self._entry(entry) if entry.HasField("action") else self._initial_default
        self._switch.write_entry(self._name, (), 0, self._default.call)

    def _entry(self, entry: p4r.TableEntry) -> _Entry:
        chosen = entry.action.action
        action = self._actions.get(chosen.action_id)
        if action is None:
            raise invalid(f"{self._name} has no action with id {chosen.action_id}.")
        name = action.preamble.name
        barred = p4i.ActionRef.TABLE_ONLY if entry.is_default_action else p4i.ActionRef.DEFAULT_ONLY
        if self._scopes[chosen.action_id] == barred:
            scope = p4i.ActionRef.Scope.Name(barred)
            raise StatusError(StatusCode.PERMISSION_DENIED, f"{name} is {scope}.")
        given = {param.param_id: param.value for param in chosen.params}
        if len(given) != len(chosen.params) or given.keys() != {each.id for each in action.params}:
            raise invalid(f"{name} takes each of its {len(action.params)} parameters once.")
        arguments = tuple(
            decode(given[each.id], each.bitwidth, each.name) for each in action.params
        )
        rates = rates_of(entry.meter_config) if entry.HasField("meter_config") else None
        return _Entry(Call(name, arguments), entry.metadata, entry.controller_metadata, rates)

    def _completed(self, message: p4r.TableEntry, entry: _Entry) -> p4r.TableEntry:
        """Add the entry's action and metadata to a message that has its key."""
        message.metadata, message.controller_metadata = entry.metadata, entry.controller_metadata
        action, chosen = self._actions_by_name[entry.call.action], message.action.action
        chosen.action_id = action.preamble.id
        for param, argument in zip(action.params, entry.call.arguments, strict=True):
            chosen.params.add(param_id=param.id, value=encode(argument))
        return message
