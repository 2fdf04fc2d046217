"""The match and priority that identify a table entry."""

from finsy.proto import p4i, p4r

from txtriage_fastswitch.p4runtime.status import decode, encode, invalid
from txtriage_fastswitch.translator.tables import KINDS_WITH_PRIORITIES, Match, range_match
from txtriage_fastswitch.translator.values import ones

Identity = tuple[tuple[Match, ...], int]

_KINDS = {
    p4i.MatchField.EXACT: "exact",
    p4i.MatchField.LPM: "lpm",
    p4i.MatchField.TERNARY: "ternary",
    p4i.MatchField.OPTIONAL: "optional",
    p4i.MatchField.RANGE: "range",
}


class Keys:
    """Converts one table's keys from P4Runtime's form to the switch's, and back."""

    def __init__(self, info: p4i.Table) -> None:
        self._id = info.preamble.id
        self._name = info.preamble.name
        self._fields = {field.id: field for field in info.match_fields}
        self._kinds = {field.id: _KINDS[field.match_type] for field in info.match_fields}
        self._has_priorities = not KINDS_WITH_PRIORITIES.isdisjoint(self._kinds.values())

    def identity(self, entry: p4r.TableEntry) -> Identity:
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

    def message(self, identity: Identity) -> p4r.TableEntry:
        key, priority = identity
        message = p4r.TableEntry(table_id=self._id, priority=priority)
        for (field_id, kind), (value, mask, extent) in zip(self._kinds.items(), key, strict=True):
            if mask == 0:
                continue
            match = getattr(message.match.add(field_id=field_id), kind)
            if kind == "range":
                match.low, match.high = encode(value), encode(value + extent)
                continue
            match.value = encode(value)
            if kind == "ternary":
                match.mask = encode(mask)
            elif kind == "lpm":
                match.prefix_len = mask.bit_count()
        return message

    def _match(self, field: p4i.MatchField, match: p4r.FieldMatch | None) -> Match:
        kind, name = self._kinds[field.id], field.name
        if match is None and kind != "exact":
            return 0, 0, 0
        if match is None or match.WhichOneof("field_match_type") != kind:
            raise invalid(f"Field {name} of {self._name} takes a match of kind {kind}.")
        value, mask, extent = _decoded(kind, match, field.bitwidth, name)
        if mask == 0:
            raise invalid(f"To match any {name}, leave the field out.")
        if value & ~mask:
            raise invalid(f"The value of {name} has bits outside its mask.")
        return value, mask, extent


def _decoded(kind: str, match: p4r.FieldMatch, bits: int, name: str) -> Match:
    if kind == "range":
        low, high = decode(match.range.low, bits, name), decode(match.range.high, bits, name)
        if low > high:
            raise invalid(f"The range of {name} ends before it starts.")
        return range_match(low, high, bits)
    value, mask = decode(getattr(match, kind).value, bits, name), ones(bits)
    if kind == "ternary":
        mask = decode(match.ternary.mask, bits, name)
    elif kind == "lpm":
        if not 0 <= match.lpm.prefix_len <= bits:
            raise invalid(f"A prefix of {name} has at most {bits} bits.")
        mask -= ones(bits - match.lpm.prefix_len)
    return value, mask, 0
