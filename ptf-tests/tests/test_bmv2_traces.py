"""The embedded switch sends the same bytes as the real BMv2 did, packet by packet."""

from collections import Counter
from itertools import groupby
from operator import attrgetter

import pytest

from reference.trace import FEATURES, RECORD_COMMAND, TXTRIAGE, Packet, Trace, counters_of
from txtriage_fastswitch.compiler import library_for
from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime.device import Device


def as_text(out):
    return [(port, frame.hex(" ", -4)) for port, frame in out]


@pytest.mark.parametrize("program", [TXTRIAGE, FEATURES], ids=lambda program: program.name)
def test_embedded_switch_replays_bmv2_byte_for_byte(program, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))
    trace, config = Trace.load(program.trace), program.config()
    assert trace.digest == program.digest, f"The P4 has changed. Run `{RECORD_COMMAND}`."
    with NativeSwitch() as switch:
        switch.load(library_for(config.p4_device_config))
        device = Device(switch, config)
        for number, step in enumerate(trace.steps):
            if isinstance(step, Packet):
                out = step.in_order(switch.simulate(step.port, [step.frame]))
                where = f"Step {number}, {step.kind} on port {step.port}: {step.frame.hex()}"
                assert as_text(out) == as_text(step.out), where
            else:
                assert not any(device.write(step.updates))
        assert counters_of(config.p4info, device.read) == trace.counters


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
    counters = trace.counters
    assert all([*counters["ways"], *counters["drains"][1:], *counters["drops"]]), counters
    assert counters["batchFill"][32] > 0
