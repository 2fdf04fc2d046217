from dataclasses import replace

import grpc
import pytest
from finsy import (
    P4CloneSessionEntry,
    P4CounterData,
    P4CounterEntry,
    P4DirectCounterEntry,
    P4DirectMeterEntry,
    P4MeterConfig,
    P4MeterEntry,
    P4MulticastGroupEntry,
    P4PacketOut,
    P4RegisterEntry,
    P4TableAction,
    P4TableEntry,
    P4TableMatch,
)
from finsy.proto import p4r, rpc_code
from grpc import StatusCode

from reference.trace import TXTRIAGE

OK = rpc_code.OK


@pytest.fixture(scope="module")
def primary(start_switch):
    with start_switch() as switch:
        controller = switch.connect(election_id=1)
        assert controller.standing() == OK
        yield controller


@pytest.fixture
def controller(primary):
    primary.load()
    return primary


def refusal(call, *arguments, **keywords):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **keywords)
    return raised.value.code(), raised.value.details()


def prefix(x, port=1):
    action = P4TableAction("set", port=port, y=2**64 - 1)
    return P4TableEntry("prefixes", match=P4TableMatch(a=0, x=(x << 8, 24)), action=action)


def pattern(priority, **match):
    action = P4TableAction("mark", c=0)
    return P4TableEntry("patterns", match=P4TableMatch(match), action=action, priority=priority)


RATES = P4MeterConfig(cir=1, cburst=2, pir=2**63 - 1, pburst=4)


def ranged(low, high, **resources):
    match, action = P4TableMatch(b=(low, high)), P4TableAction("police", c=0)
    return P4TableEntry("ranges", match=match, action=action, priority=1, **resources)


def test_entries_read_back_as_they_were_written(controller):
    entries = [prefix(1), pattern(5, b=(2, 3), a=0), pattern(6, b=(2, 3), a=0), pattern(7)]
    assert controller.write("INSERT", *entries) == [OK] * 4
    written = [controller.encode(entry) for entry in entries]
    assert controller.read(P4TableEntry("patterns")) == written[1:]
    assert controller.read(P4TableEntry("patterns", priority=6)) == [written[2]]
    assert controller.read(prefix(1)) == [written[0]]
    assert controller.read(prefix(2)) == []
    everything = controller.read(P4TableEntry())
    assert len(everything) == len(written) + 6  # Those in the source too.


def test_each_update_of_a_write_succeeds_or_fails_alone(controller):
    codes = controller.write("INSERT", prefix(1), prefix(1, port=2), prefix(2))
    assert codes == [OK, rpc_code.ALREADY_EXISTS, OK]
    assert controller.write("MODIFY", prefix(3), prefix(2, port=4)) == [rpc_code.NOT_FOUND, OK]
    assert controller.write("DELETE", prefix(1), prefix(1)) == [OK, rpc_code.NOT_FOUND]
    assert controller.read(P4TableEntry("prefixes")) == [controller.encode(prefix(2, port=4))]


def test_a_full_table_refuses_the_next_entry(controller):
    codes = controller.write("INSERT", *map(prefix, range(33)))
    assert codes == [OK] * 32 + [rpc_code.RESOURCE_EXHAUSTED]


DAMAGE = {
    "unknown table": (lambda e: setattr(e, "table_id", 5), rpc_code.NOT_FOUND),
    "priority": (lambda e: setattr(e, "priority", 1), rpc_code.INVALID_ARGUMENT),
    "missing field": (lambda e: e.match.pop(0), rpc_code.INVALID_ARGUMENT),
    "repeated field": (lambda e: e.match.append(e.match[0]), rpc_code.INVALID_ARGUMENT),
    "wide value": (lambda e: setattr(e.match[0].exact, "value", b"\x08"), rpc_code.OUT_OF_RANGE),
    "empty value": (lambda e: setattr(e.match[0].exact, "value", b""), rpc_code.OUT_OF_RANGE),
    "wrong kind": (lambda e: setattr(e.match[1].exact, "value", b"1"), rpc_code.INVALID_ARGUMENT),
    "long prefix": (lambda e: setattr(e.match[1].lpm, "prefix_len", 33), rpc_code.INVALID_ARGUMENT),
    "stray bits": (lambda e: setattr(e.match[1].lpm, "prefix_len", 8), rpc_code.INVALID_ARGUMENT),
    "no action": (lambda e: e.ClearField("action"), rpc_code.INVALID_ARGUMENT),
    "missing parameter": (lambda e: e.action.action.params.pop(), rpc_code.INVALID_ARGUMENT),
    "no such meter": (lambda e: e.meter_config.SetInParent(), rpc_code.INVALID_ARGUMENT),
    "idle timeout": (lambda e: setattr(e, "idle_timeout_ns", 1), rpc_code.UNIMPLEMENTED),
}


@pytest.mark.parametrize(("damage", "code"), DAMAGE.values(), ids=DAMAGE)
def test_a_bad_entry_is_refused_and_not_kept(controller, damage, code):
    entity = controller.encode(prefix(1))
    damage(entity.table_entry)
    assert controller.write("INSERT", entity) == [code]
    assert controller.read(P4TableEntry("prefixes")) == []


def test_a_default_entry_can_be_modified_and_reset(controller):
    default = P4TableEntry("patterns", is_default_action=True)
    marking = P4TableEntry("patterns", is_default_action=True, action=P4TableAction("mark", c=9))
    initial = controller.read(default)
    assert controller.write("INSERT", marking) == [rpc_code.INVALID_ARGUMENT]
    assert controller.write("MODIFY", marking) == [OK]
    assert controller.read(default) == [controller.encode(marking)] != initial
    assert controller.write("MODIFY", default) == [OK]
    assert controller.read(default) == initial


def test_what_the_source_made_constant_stays(controller):
    entry = controller.read(P4TableEntry("fixed"))[0]
    default = P4TableEntry("fixed", is_default_action=True, action=P4TableAction("mark", c=1))
    assert controller.write("MODIFY", entry, default) == [rpc_code.PERMISSION_DENIED] * 2


def test_groups_and_sessions_are_kept_apart_and_checked(controller):
    group, session = P4MulticastGroupEntry(1, replicas=[2, 3]), P4CloneSessionEntry(1, replicas=[4])
    bad = [P4MulticastGroupEntry(*each) for each in [(0,), (2**16,)]]
    bad += [P4MulticastGroupEntry(2, replicas=each) for each in ([512], [1, 1])]
    assert controller.write("INSERT", group, session) == [OK, OK]
    assert controller.write("INSERT", *bad) == [rpc_code.INVALID_ARGUMENT] * 4
    assert controller.read(P4MulticastGroupEntry()) == [controller.encode(group)]
    assert controller.write("DELETE", group) == [OK]
    assert controller.read(P4MulticastGroupEntry()) == []
    assert controller.read(P4CloneSessionEntry()) == [controller.encode(session)]


def test_counters_can_be_set_and_read_by_index_or_whole(controller):
    cell = P4CounterEntry("seen", index=7, data=P4CounterData(packet_count=5, byte_count=600))
    assert controller.write("MODIFY", cell) == [OK]
    assert controller.read(P4CounterEntry("seen", index=7)) == [controller.encode(cell)]
    counts = [each.counter_entry.data.packet_count for each in controller.read(P4CounterEntry())]
    assert counts == [0] * 7 + [5]
    assert refusal(controller.read, P4CounterEntry("seen", index=8))[0] == StatusCode.OUT_OF_RANGE
    assert refusal(controller.read, P4RegisterEntry("narrow"))[0] == StatusCode.UNIMPLEMENTED


def test_a_counter_write_without_data_changes_nothing(controller):
    cell = P4CounterEntry("seen", index=0, data=P4CounterData(packet_count=5))
    assert controller.write("MODIFY", cell, P4CounterEntry("seen", index=0)) == [OK, OK]
    assert controller.read(cell) == [controller.encode(cell)]


def test_a_range_must_rise_and_leave_something_out(controller):
    entries = [controller.encode(ranged(1, 2)) for _ in range(3)]
    bounds = [(b"\2", b"\1"), (b"\0", b"\x1f\xff"), (b"\0", b"\x20\0")]
    for entry, (low, high) in zip(entries, bounds, strict=True):
        entry.table_entry.match[0].range.low, entry.table_entry.match[0].range.high = low, high
    codes = controller.write("INSERT", *entries)
    assert codes == [rpc_code.INVALID_ARGUMENT] * 2 + [rpc_code.OUT_OF_RANGE]


def test_meters_are_set_whole_or_by_index_and_bad_rates_change_nothing(controller):
    whole, reset = P4MeterEntry("by_bytes", config=RATES), P4MeterEntry("by_bytes", index=2)
    assert controller.write("MODIFY", whole, reset) == [OK, OK]
    bad = [replace(RATES, **change) for change in ({"cburst": -1}, {"pir": 0}, {"eburst": 1})]
    bad = [P4MeterEntry("by_bytes", index=0, config=each) for each in bad]
    assert controller.write("MODIFY", *bad) == [rpc_code.INVALID_ARGUMENT] * 3
    assert controller.write("INSERT", reset) == [rpc_code.INVALID_ARGUMENT]
    assert controller.write("MODIFY", replace(reset, index=4)) == [rpc_code.OUT_OF_RANGE]
    assert controller.read(P4MeterEntry("by_bytes")) == [
        controller.encode(reset if index == 2 else replace(whole, index=index))
        for index in range(4)
    ]


def test_modifying_an_entry_keeps_its_count_and_resets_its_meter(controller):
    data = P4CounterData(packet_count=5, byte_count=600)
    full, bare = ranged(1, 2, counter_data=data, meter_config=RATES), ranged(1, 2)
    assert controller.write("INSERT", full) == [OK]
    assert controller.read(full) == [controller.encode(full)]
    assert controller.read(bare) == [controller.encode(bare)]
    assert controller.write("MODIFY", bare) == [OK]
    assert controller.read(full) == [controller.encode(ranged(1, 2, counter_data=data))]
    assert controller.write("DELETE", bare) + controller.write("INSERT", bare) == [OK, OK]
    assert controller.read(full) == [controller.encode(ranged(1, 2, counter_data=P4CounterData()))]


@pytest.mark.parametrize("resource", [P4DirectCounterEntry, P4DirectMeterEntry])
def test_a_direct_resource_needs_an_entry_in_a_table_that_has_it(controller, resource):
    controller.write("INSERT", ranged(1, 2), pattern(1, a=0))
    default = P4TableEntry("ranges", is_default_action=True)
    entries = [resource(table_entry=e) for e in (ranged(1, 3), pattern(1, a=0), default)]
    codes = [StatusCode.NOT_FOUND, StatusCode.INVALID_ARGUMENT, StatusCode.UNIMPLEMENTED]
    assert controller.write("MODIFY", *entries) == [code.value[0] for code in codes]
    assert [refusal(controller.read, each)[0] for each in entries] == codes
    assert len(controller.read(resource(table_entry=P4TableEntry()))) == 1
    assert controller.read(resource(table_entry=P4TableEntry("patterns"))) == []


def test_a_wildcard_read_of_what_the_program_lacks_is_empty(controller):
    config = TXTRIAGE.config()
    config.p4info.ClearField("registers")
    controller.load(config)
    had = {"table_entry", "counter_entry", "packet_replication_engine_entry"}
    for kind in set(p4r.Entity.DESCRIPTOR.fields_by_name) - had:
        assert controller.read(p4r.Entity(**{kind: {}})) == [], kind
    for wanted in ({"digest_entry": {"digest_id": 1}}, {"meter_entry": {"meter_id": 1}}):
        assert refusal(controller.read, p4r.Entity(**wanted))[0] == StatusCode.NOT_FOUND


def test_a_refused_or_only_verified_program_leaves_the_running_one(controller):
    controller.write("INSERT", prefix(1))
    controller.load(action="VERIFY")
    config = controller.schema.get_pipeline_config()
    config.p4info.counters[0].size += 1
    code, message = refusal(controller.load, config)
    assert code == StatusCode.INVALID_ARGUMENT and "seen" in message
    config.p4_device_config = b"\x7fELF"
    code, message = refusal(controller.load, config)
    assert code == StatusCode.INVALID_ARGUMENT and "not BMv2 JSON" in message
    assert len(controller.read(P4TableEntry("prefixes"))) == 1


def test_the_program_can_be_read_back_in_part(controller):
    def get(kind):
        request = p4r.GetForwardingPipelineConfigRequest(device_id=3, response_type=kind)
        return controller.stub.GetForwardingPipelineConfig(request).config

    loaded = controller.schema.get_pipeline_config()
    assert get("ALL") == loaded
    assert get("COOKIE_ONLY") == p4r.ForwardingPipelineConfig(cookie=loaded.cookie)


def test_a_packet_out_to_the_cpu_port_comes_back_as_a_packet_in(controller):
    header = (300 << 7 | 5).to_bytes(2)
    packet = P4PacketOut(header + b"payload", unused=0, port=255).encode_update(controller.schema)
    controller.requests.put(packet)
    returned = next(controller.stream).packet
    assert returned.payload == b"payload"
    assert [int.from_bytes(each.value) for each in returned.metadata] == [300, 5]
    packet.packet.metadata[1].value = b"\x02\x00"
    controller.requests.put(packet)
    assert next(controller.stream).error.canonical_code == rpc_code.OUT_OF_RANGE


def test_only_the_highest_bidder_ever_seen_may_write(start_switch):
    with start_switch() as switch:
        first = switch.connect(election_id=5)
        assert first.standing() == OK
        assert refusal(first.write, "INSERT", prefix(1))[0] == StatusCode.FAILED_PRECONDITION
        first.load()
        assert refusal(switch.connect(election_id=5).standing)[0] == StatusCode.INVALID_ARGUMENT

        second = switch.connect(election_id=9)
        assert (second.standing(), first.standing()) == (OK, rpc_code.ALREADY_EXISTS)
        assert refusal(first.write, "INSERT", prefix(1))[0] == StatusCode.PERMISSION_DENIED
        assert second.write("INSERT", prefix(1)) == [OK]

        second.leave()
        assert first.standing() == rpc_code.NOT_FOUND
        assert refusal(first.load)[0] == StatusCode.PERMISSION_DENIED
        assert len(first.read(P4TableEntry("prefixes"))) == 1
        first.identity["device_id"] += 1
        assert refusal(first.load)[0] == StatusCode.NOT_FOUND
