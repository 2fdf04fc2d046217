"""One table's entries, by the rules of section 9.1 of the P4Runtime specification."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from finsy.proto import p4i, p4r
from grpc import StatusCode

from txtriage_fastswitch.native import Call, Key, NativeSwitch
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
from txtriage_fastswitch.translator.values import ones

_KINDS = {
    p4i.MatchField.EXACT: "exact",
    p4i.MatchField.LPM: "lpm",
    p4i.MatchField.TERNARY: "ternary",
    p4i.MatchField.OPTIONAL: "optional",
}


@dataclass(frozen=True)
class _Entry:
    call: Call
    metadata: bytes = b""
    controller_metadata: int = 0


class Table:
    """`compiled` is the table in the BMv2 JSON, and `action_names` that JSON's actions by id."""

    def __init__(
        self,
        switch: NativeSwitch,
        info: p4i.Table,
        actions: Mapping[int, p4i.Action],
        compiled: Json,
        action_names: Mapping[int, str],
    ) -> None:
        self._switch = switch
        self._info = info
        self._name = info.preamble.name
        self._fields = {field.id: field for field in info.match_fields}
        self._kinds = {field.id: _KINDS[field.match_type] for field in info.match_fields}
        self._has_priorities = not {"ternary", "optional"}.isdisjoint(self._kinds.values())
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
        if (
            entry.idle_timeout_ns
            or entry.HasField("meter_config")
            or entry.HasField("counter_data")
        ):
            raise unimplemented("idle timeouts, direct meters or direct counters")
        if entry.is_default_action:
            self._write_default(kind, entry)
            return
        if self._info.is_const_table:
            raise StatusError(StatusCode.PERMISSION_DENIED, f"{self._name} has constant entries.")
        identity = self._identity(entry)
        written = None if kind == p4r.Update.DELETE else self._entry(entry)
        inserting = kind == p4r.Update.INSERT
        check_presence(inserting, identity in self._entries, f"This entry of {self._name}")
        if inserting and len(self._entries) >= self._size:
            message = f"{self._name} is full with {self._size} entries."
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        self._switch.write_entry(self._name, *identity, written.call if written else None)
        if written:
            self._entries[identity] = written
        else:
            del self._entries[identity]

    def read(self, wanted: p4r.TableEntry) -> Iterator[p4r.TableEntry]:
        if wanted.is_default_action:
            message = self._message(self._default)
            message.is_default_action = True
            yield message
            return
        identities = [self._identity(wanted)] if wanted.match else self._entries
        action_id = wanted.action.action.action_id
        for key, priority in identities:
            if (entry := self._entries.get((key, priority))) and wanted.priority in (0, priority):
                message = self._message(entry)
                message.priority = priority
                self._add_matches(message, key)
                if action_id in (0, message.action.action.action_id):
                    yield message

    def _write_default(self, kind: p4r.Update.Type.ValueType, entry: p4r.TableEntry) -> None:
        if kind != p4r.Update.MODIFY or entry.match or entry.priority:
            raise invalid("A default entry can only be modified, and has no match or priority.")
        if self._is_default_const:
            message = f"{self._name} has a constant default action."
            raise StatusError(StatusCode.PERMISSION_DENIED, message)
        self._default = self._entry(entry) if entry.HasField("action") else self._initial_default
        self._switch.write_entry(self._name, (), 0, self._default.call)

    def _identity(self, entry: p4r.TableEntry) -> tuple[Key, int]:
        if not self._fields:
            raise invalid(f"{self._name} has no key. Modify its default entry.")
        if entry.priority < 0 or (entry.priority > 0) != self._has_priorities:
            needs = "a priority above 0" if self._has_priorities else "no priority"
            raise invalid(f"An entry of {self._name} takes {needs}.")
        matches = {match.field_id: match for match in entry.match}
        if len(matches) != len(entry.match) or not matches.keys() <= self._fields.keys():
            raise invalid(f"The match repeats a field, or has one that {self._name} lacks.")
        key = tuple(self._match(each, matches.get(each.id)) for each in self._fields.values())
        return key, entry.priority

    def _match(self, field: p4i.MatchField, match: p4r.FieldMatch | None) -> tuple[int, int]:
        kind, bits, name = self._kinds[field.id], field.bitwidth, field.name
        if match is None and kind != "exact":
            return 0, 0
        if match is None or match.WhichOneof("field_match_type") != kind:
            raise invalid(f"Field {name} of {self._name} takes a match of kind {kind}.")
        value, mask = decode(getattr(match, kind).value, bits, name), ones(bits)
        if kind == "ternary":
            mask = decode(match.ternary.mask, bits, name)
        elif kind == "lpm":
            if not 0 <= match.lpm.prefix_len <= bits:
                raise invalid(f"A prefix of {name} has at most {bits} bits.")
            mask -= ones(bits - match.lpm.prefix_len)
        if mask == 0:
            raise invalid(f"To match any {name}, leave the field out.")
        if value & ~mask:
            raise invalid(f"The value of {name} has bits outside its mask.")
        return value, mask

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
        return _Entry(Call(name, arguments), entry.metadata, entry.controller_metadata)

    def _message(self, entry: _Entry) -> p4r.TableEntry:
        message = p4r.TableEntry(
            table_id=self._info.preamble.id,
            metadata=entry.metadata,
            controller_metadata=entry.controller_metadata,
        )
        action, chosen = self._actions_by_name[entry.call.action], message.action.action
        chosen.action_id = action.preamble.id
        for param, argument in zip(action.params, entry.call.arguments, strict=True):
            chosen.params.add(param_id=param.id, value=encode(argument))
        return message

    def _add_matches(self, message: p4r.TableEntry, key: Key) -> None:
        for (field_id, kind), (value, mask) in zip(self._kinds.items(), key, strict=True):
            if mask == 0:
                continue
            match = getattr(message.match.add(field_id=field_id), kind)
            match.value = encode(value)
            if kind == "ternary":
                match.mask = encode(mask)
            elif kind == "lpm":
                match.prefix_len = mask.bit_count()
