"""Translates between our table entries and P4Runtime's entities."""

import finsy
from finsy.p4schema import P4MatchType, P4Schema
from finsy.proto import p4r

from txtriage_control.tables.entries import (
    CLONE_SESSIONS,
    MULTICAST_GROUPS,
    PREFIX_LENGTH,
    Action,
    Entry,
    Key,
    replication,
)


def encode(key: Key, action: Action | None, schema: P4Schema) -> p4r.Entity:
    """With no action, the entity only names the entry."""
    if key.table in (MULTICAST_GROUPS, CLONE_SESSIONS):
        kind = (
            finsy.P4MulticastGroupEntry
            if key.table == MULTICAST_GROUPS
            else finsy.P4CloneSessionEntry
        )
        replicas = action.parameters["replicas"] if action else ()
        return kind(key.field("number"), replicas=replicas).encode(schema)

    # finsy's own entities would do, but they take several times as long for thousands of clients.
    table = schema.tables[key.table]
    entity = p4r.Entity()
    entry = entity.table_entry
    entry.table_id = table.id
    entry.priority = key.priority
    entry.is_default_action = not key.fields
    for name, value in key.fields:
        if name == PREFIX_LENGTH:
            continue
        field = table.match_fields[name]
        match = entry.match.add(field_id=field.id)
        if field.match_type == P4MatchType.EXACT:
            match.exact.value = _bytes(value)
        elif field.match_type == P4MatchType.LPM:
            match.lpm.value = _bytes(value)
            match.lpm.prefix_len = key.field(PREFIX_LENGTH)
        else:
            match.ternary.value = _bytes(value)
            match.ternary.mask = _bytes((1 << field.bitwidth) - 1)
    if action:
        declared = table.actions[action.name]
        entry.action.action.action_id = declared.id
        for name, value in action.parameters.items():
            entry.action.action.params.add(param_id=declared.params[name].id, value=_bytes(value))
    return entity


def decode(entity: p4r.Entity, schema: P4Schema) -> Entry:
    if entity.HasField("packet_replication_engine_entry"):
        return _decode_replication(entity.packet_replication_engine_entry)
    entry = entity.table_entry
    table = schema.tables[entry.table_id]
    fields = {
        table.match_fields[match.field_id].name: int.from_bytes(
            match.exact.value or match.ternary.value or match.lpm.value
        )
        for match in entry.match
    }
    for match in entry.match:
        if match.HasField("lpm"):
            fields[PREFIX_LENGTH] = match.lpm.prefix_len
    declared = table.actions[entry.action.action.action_id]
    parameters = {
        declared.params[parameter.param_id].name: int.from_bytes(parameter.value)
        for parameter in entry.action.action.params
    }
    name = declared.name.rpartition(".")[2]
    return Key.of(table.alias, entry.priority, **fields), Action(name, parameters)


def _decode_replication(entry: p4r.PacketReplicationEngineEntry) -> Entry:
    group, session = entry.multicast_group_entry, entry.clone_session_entry
    replicas = [
        (replica.egress_port or int.from_bytes(replica.port), replica.instance)
        for replica in (*group.replicas, *session.replicas)
    ]
    if entry.HasField("multicast_group_entry"):
        return replication(MULTICAST_GROUPS, group.multicast_group_id, replicas)
    return replication(CLONE_SESSIONS, session.session_id, replicas)


def _bytes(value: int) -> bytes:
    """P4Runtime's canonical form: big-endian, as short as possible, never empty."""
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)
