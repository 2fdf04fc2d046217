import grpc
import pytest
from finsy import (
    P4CloneSessionEntry,
    P4CounterData,
    P4CounterEntry,
    P4MulticastGroupEntry,
    P4PacketOut,
    P4RegisterEntry,
    P4TableAction,
    P4TableEntry,
    P4TableMatch,
)
from finsy.proto import p4r, rpc_code
from grpc import StatusCode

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


def test_entries_read_back_as_they_were_written(controller):
    entries = [prefix(1), pattern(5, b=(2, 3), a=0), pattern(6, b=(2, 3), a=0), pattern(7)]
    assert controller.write("INSERT", *entries) == [OK] * 4
    written = [controller.encode(entry) for entry in entries]
    assert controller.read(P4TableEntry("patterns")) == written[1:]
    assert controller.read(P4TableEntry("patterns", priority=6)) == [written[2]]
    assert controller.read(prefix(1)) == [written[0]]
    assert controller.read(prefix(2)) == []
    everything = controller.read(P4TableEntry())
    assert len(everything) == len(written) + 2  # Those in the source too.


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
