"""Semantic RSS: Algorithm 4."""

from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from rig import entries, hosts, wire
from rig.case import TriageCase
from rig.hosts import ANN, BOB, SERVER, SWITCH, some_requests
from rig.wire import TRIAGE_PORT, Cause, Kind


class DirectRequestIsSteeredToItsWorker(TriageCase):
    def runTest(self):
        with self.counting("ways", direct=2):
            for request in (ANN.request(worker=0), BOB.request(worker=1)):
                self.submit(request)
                self.expect(SERVER, hosts.steered(request.payload, request.worker))


class WithoutSteeringADirectRequestIsUntouched(TriageCase):
    def runTest(self):
        self.tables.clear("steering")
        request = ANN.request()
        self.submit(request)
        self.expect(SERVER, request.frame)


class WithoutSteeringBatchesSpreadOverSourcePorts(TriageCase):
    def runTest(self):
        self.tables.clear("steering")
        self.tables.add(entries.queue(batch_size=1, worker=1), entries.rule())
        self.submit(*some_requests(8))
        datagrams = [Ether(self.receive(SERVER))[UDP] for _ in range(8)]
        self.assertEqual({udp.dport for udp in datagrams}, {TRIAGE_PORT + 1})
        self.assertEqual(len({udp.sport for udp in datagrams}), 8)


class EveryKindOfDrainIsSteeredAlike(TriageCase):
    def runTest(self):
        self.tables.add(entries.queue(batch_size=2, window=1, worker=1), entries.rule())
        requests = some_requests(5)
        self.submit(*requests[:4])
        self.expect_batch(requests[:1], Cause.IDLE, worker=1)
        self.release(self.expect_batch(requests[1:3], Cause.FULL, worker=1))
        self.expect_batch(requests[3:4], Cause.RELEASED, worker=1)
        self.submit(requests[4])
        self.tick(2)
        self.expect_batch(requests[4:], Cause.TICKED, worker=1)


class ProbeComesBackFromThePortThatItNames(TriageCase):
    def runTest(self):
        probe = wire.batched(Kind.PROBE, queue=61234, token=77)
        self.send(SERVER, SERVER.udp_to(SWITCH, probe, sport=TRIAGE_PORT + 1))
        self.expect(SERVER, SWITCH.udp_to(SERVER, probe, 61234, TRIAGE_PORT + 1, chksum=0))
