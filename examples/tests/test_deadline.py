"""The P4 variant in examples/p4/, on the embedded switch with a clock that the test sets."""

import runpy
from pathlib import Path

import pytest

from reference.trace import Program
from reference.triage_traffic import TableWriter
from rig import entries, wire
from rig.hosts import SERVER, SWITCH, some_requests
from txtriage_fastswitch.compiler import library_for
from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime.device import Device

EXAMPLE = Path(__file__).parents[1] / "p4"
DEADLINE = Program(EXAMPLE / "compiled", "txtriage")
DEADLINE_US = 500
BATCH_SIZE = 8
TICK = bytes(SERVER.udp_to(SWITCH, wire.batched(wire.Kind.TICK)))
BATCH_COUNT_AT = 48  # After Ethernet, IPv4, UDP, the preamble and the queue.


class Queue:
    """Each call returns the sizes of the batches that leave."""

    def __init__(self, switch):
        self._switch = switch

    def request(self, now_us):
        [request] = some_requests(1)
        return self._batches(now_us, request.client.host.port, bytes(request.frame))

    def tick(self, now_us):
        return self._batches(now_us, SERVER.port, TICK)

    def _batches(self, now_us, port, frame):
        self._switch.set_time(now_us)
        return [batch[BATCH_COUNT_AT] for _, batch in self._switch.simulate(port, [frame])]


# A tick reaches the last queue by recirculation.
@pytest.fixture(params=[0, entries.LAST_QUEUE])
def queue(request, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))
    contents = entries.network() | entries.rule(queue=request.param)
    contents |= entries.queue(request.param, batch_size=BATCH_SIZE)
    config = DEADLINE.config()
    with NativeSwitch() as switch:
        switch.load(library_for(config.p4_device_config))
        device = Device(switch, config)
        for write in TableWriter().writes(contents):
            assert not any(device.write(write.updates))
        yield Queue(switch)


def test_the_patch_fits_the_program_and_the_compiled_variant_is_of_both(tmp_path):
    p4src = runpy.run_path(EXAMPLE / "compile_deadline.py")["copy_and_patch"](tmp_path)
    is_fresh = runpy.run_path(p4src / "compiling.py")["is_fresh"]
    assert is_fresh("v1model", DEADLINE.folder), "The P4 has changed. Run `make p4`."


def test_a_batch_waits_through_ticks_until_its_oldest_request_is_due(queue):
    for start in (1000, 5000):
        assert queue.request(start) == queue.request(start + 100) == []
        assert not any(queue.tick(start + waited) for waited in (200, 300, 400, DEADLINE_US - 1))
        assert queue.tick(start + DEADLINE_US) == [2]
        assert queue.tick(start + 2 * DEADLINE_US) == []


def test_a_late_request_takes_the_batch_with_it(queue):
    assert queue.request(1000) == queue.request(999 + DEADLINE_US) == []
    assert queue.request(1000 + DEADLINE_US) == [3]


def test_a_full_batch_leaves_at_once_and_the_next_has_its_own_deadline(queue):
    assert [queue.request(1000) for _ in range(BATCH_SIZE)][-2:] == [[], [BATCH_SIZE]]
    assert queue.request(1400) == queue.tick(1000 + DEADLINE_US) == []
    assert queue.tick(1400 + DEADLINE_US) == [1]
