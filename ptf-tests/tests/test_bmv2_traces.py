"""The embedded switch sends the same bytes as the real BMv2 did, packet by packet.

Where BMv2's bytes depend on time or chance, the same properties hold for both.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import attrgetter
from statistics import mean

import pytest

from reference.feature_traffic import (
    ETHERNET,
    MANY_REPLICAS,
    REFILLING_RATES,
    REPORT_END,
    TEST_HEADER,
    VARYING_OPS,
    Times,
)
from reference.trace import FEATURES, RECORD_COMMAND, TXTRIAGE, Packet, Reading, Trace, counters_of
from txtriage_base.protocol import VERSION, Kind
from txtriage_fastswitch.compiler import library_for
from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime.device import Device

GREEN, YELLOW, RED = range(3)


def as_text(out):
    return [(port, frame.hex(" ", -4)) for port, frame in out]


def in_any_order(entities):
    return sorted(map(str, entities))


def replay(program, trace):
    """The embedded switch's own trace of the same steps."""
    assert trace.digest == program.digest, f"The P4 has changed. Run `{RECORD_COMMAND}`."
    config, steps = program.config(), []
    with NativeSwitch() as switch:
        switch.load(library_for(config.p4_device_config))
        device = Device(switch, config)
        for step in trace.steps:
            if isinstance(step, Packet):
                if step.kind == "times":
                    switch.set_time(Times.of(step.out[0][1]).arrived)
                out = step.in_order(switch.simulate(step.port, [step.frame]))
                steps.append(replace(step, out=out))
            elif isinstance(step, Reading):
                steps.append(replace(step, found=list(device.read(step.wanted))))
            else:
                assert not any(device.write(step.updates))
                steps.append(step)
        return Trace(trace.digest, steps, counters_of(config.p4info, device.read))


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    @cache
    def of(program):
        recorded = Trace.load(program.trace)
        return {"bmv2": recorded, "embedded": replay(program, recorded)}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))
        yield of


@pytest.fixture(params=["bmv2", "embedded"])
def packets_of(traces, request):
    steps = traces(FEATURES)[request.param].steps
    return lambda kind: [step for step in steps if isinstance(step, Packet) and step.kind == kind]


@pytest.mark.parametrize("program", [TXTRIAGE, FEATURES], ids=lambda program: program.name)
def test_embedded_switch_replays_bmv2_byte_for_byte(program, traces):
    recorded, replayed = traces(program).values()
    for number, (step, ours) in enumerate(zip(recorded.steps, replayed.steps, strict=True)):
        if isinstance(step, Packet) and step.kind not in VARYING_OPS:
            where = f"Step {number}, {step.kind} on port {step.port}: {step.frame.hex()}"
            assert as_text(ours.out) == as_text(step.out), where
        elif isinstance(step, Reading):
            assert in_any_order(ours.found) == in_any_order(step.found), step.wanted
    assert replayed.counters == recorded.counters


def test_features_trace_has_every_colour_and_long_chains_of_clones(traces):
    colours, most_frames = defaultdict(set), Counter()
    for step in traces(FEATURES)["bmv2"].steps:
        if isinstance(step, Packet) and step.out:
            most_frames[step.kind] = max(most_frames[step.kind], len(step.out))
            if step.kind in ("ranges", "meters") and len(step.frame) >= REPORT_END:
                x = TEST_HEADER.unpack_from(step.out[0][1], len(ETHERNET))[3]
                colours[step.kind].add(x - 1)
    assert colours["ranges"] == colours["meters"] == {GREEN, YELLOW, RED}
    assert most_frames["egress clone"] >= 15 and most_frames["resubmit"] >= 4


def test_random_numbers_are_spread_evenly_between_both_bounds(packets_of):
    offsets, wide = Counter(), []
    for packet in packets_of("random"):
        _, _, lowest, x, y, _ = TEST_HEADER.unpack_from(packet.out[0][1], len(ETHERNET))
        offsets[x - 1 - lowest] += 1  # Egress adds the 1.
        wide.append(y)
    assert sorted(offsets) == [0, 1, 2, 3, 4, 5]
    assert max(offsets.values()) < 3 * min(offsets.values())
    assert len(set(wide)) == len(wide)
    assert all(0.3 < mean(y >> bit & 1 for y in wide) < 0.7 for bit in range(64))


def test_timestamps_follow_a_packets_way(packets_of):
    before = 0
    for packet in packets_of("times"):
        replicas = [Times.of(frame) for _, frame in packet.out]
        assert len({times.arrived for times in replicas}) == 1
        for times in replicas:
            assert before < times.arrived <= times.enqueued <= times.left
            assert 0 <= times.enqueued + times.waited - times.left < 100_000
        before = max(times.left for times in replicas)
    assert before > 0


def test_queue_depths_count_other_frames_for_the_same_port(packets_of):
    depths = [[Times.of(frame) for _, frame in packet.out] for packet in packets_of("times")]
    assert {len(replicas) for replicas in depths} == {1, MANY_REPLICAS}
    for replicas in depths:
        for ahead, times in enumerate(replicas):
            assert times.enq_depth <= ahead
            assert times.deq_depth <= len(replicas)  # The others, and the recorder's witness.
    assert any(times.enq_depth > 1 for replicas in depths for times in replicas)
    assert any(times.deq_depth > 1 for replicas in depths for times in replicas)


def test_a_meter_passes_its_bursts_and_then_its_rates(packets_of):
    marked = [Times.of(packet.out[0][1]) for packet in packets_of("times")]
    seconds = (marked[-1].arrived - marked[0].arrived) / 1e6
    colours, rates = Counter(times.colour for times in marked), REFILLING_RATES
    assert rates.cir * seconds > 10
    assert colours[GREEN] == pytest.approx(rates.cburst + rates.cir * seconds, abs=2)
    assert len(marked) - colours[RED] == pytest.approx(rates.pburst + rates.pir * seconds, abs=2)


def test_a_burst_gives_what_its_frames_give_one_at_a_time():
    trace, config = Trace.load(TXTRIAGE.trace), TXTRIAGE.config()
    longest = 0
    with NativeSwitch() as singly, NativeSwitch() as together:
        for switch in (singly, together):
            switch.load(None)
        devices = [Device(switch, config) for switch in (singly, together)]
        for are_packets, steps in groupby(trace.steps, lambda step: isinstance(step, Packet)):
            if not are_packets:
                assert not any(any(one.write(step.updates)) for step in steps for one in devices)
                continue
            by_port = attrgetter("port")
            for port, packets in groupby(sorted(steps, key=by_port), by_port):
                frames = [packet.frame for packet in packets]
                expected = [out for frame in frames for out in singly.simulate(port, [frame])]
                assert together.simulate(port, frames) == expected
                longest = max(longest, len(frames))
    assert longest > 16


def test_trace_takes_every_way_drain_and_drop():
    trace = Trace.load(TXTRIAGE.trace)
    kinds = Counter(step.kind for step in trace.steps if isinstance(step, Packet))
    assert kinds.total() >= 5000
    for kind in ("duplicate", "tick", "release", "responses", "responses by RoCE", "junk"):
        assert kinds[kind] >= 50, kind
    for kind in ("bundle", "bundled results", "wide responses"):
        assert kinds[kind] >= 25, kind
    sent = [out for step in trace.steps if isinstance(step, Packet) for _, out in step.out]
    batch = bytes([VERSION, Kind.BATCH])
    batch_classes = {out[45] for out in sent if out[42:44] == batch}
    assert batch_classes >= {0, 1, 2, 4, 5}
    queues_released_and_drained = {
        (step.frame[47], out[47])
        for step in trace.steps
        if isinstance(step, Packet) and step.kind == "release"
        for _, out in step.out
        if out[42:44] == batch
    }
    assert any(released != drained for released, drained in queues_released_and_drained)
    counters = trace.counters
    assert all([*counters["ways"], *counters["drains"][1:], *counters["drops"]]), counters
    assert all(counters["bundles"])
    assert counters["batchFill"][32] > 0
