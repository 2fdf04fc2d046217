"""Splitting: Algorithm 3. Frames are compared whole, so padding can hide nobody's bytes."""

from dataclasses import replace
from itertools import cycle, islice

from rig import entries, hosts, wire
from rig.case import TriageCase
from rig.hosts import ANN, BOB, CYD, LEFT, RIGHT, SERVER, STRANGER, SWITCH
from rig.wire import LARGE, MEDIUM, STRIDES, Kind


class EachClientGetsItsOwnResultAndNothingElse(TriageCase):
    def runTest(self):
        for size_class in range(min(self.limits.max_result_class, LARGE) + 1):
            for count in range(1, self.limits.max_results + 1):
                clients = list(islice(cycle((ANN, BOB, CYD)), count))
                length = STRIDES[size_class] - 12
                results = [c.result(bytes([n + 1]) * length) for n, c in enumerate(clients)]
                responses = wire.batched(Kind.RESPONSES, results, size_class)
                self.post(SERVER, SERVER.udp_to(SWITCH, responses))
                for host in (LEFT, RIGHT):
                    frames = [
                        client.delivery(wire.single_result(result, size_class))
                        for client, result in zip(clients, results, strict=True)
                        if client.host == host
                    ]
                    self.expect_in_any_order(host, frames)


class ResultsSplitOnOneClientsPortReachTheOthersToo(TriageCase):
    def runTest(self):
        self.needs(self.switch.splits_on_ports, "splitting on a client's port")
        self.tables.add(entries.queue(batch_size=4, window=1), entries.rule())
        first, held = hosts.some_requests(2)
        self.submit(first, held)
        token = self.expect_batch([first], wire.Cause.IDLE)

        self.tables.add(entries.splitting_near(ANN))
        for size_class in (*range(LARGE + 1), wire.WIDE_CLASSES[0]):
            results = {
                client: client.wide_result(bytes(range(117)))
                if size_class > LARGE
                else client.result(b"r" * (STRIDES[size_class] - 12))
                for client in (ANN, BOB, STRANGER, replace(ANN, connect_token=1))
            }
            fields = {"flags": wire.RELEASES, "token": token}
            with self.counting("drops", unknown_client=2):
                self.tell_switch(
                    wire.batched(Kind.RESPONSES, results.values(), size_class, **fields)
                )
            for client in (ANN, BOB):
                self.expect(
                    client.host, client.delivery(wire.single_result(results[client], size_class))
                )
        self.expect_batch([held], wire.Cause.RELEASED)


class BytesBehindTheLastResultReachNobody(TriageCase):
    def runTest(self):
        results = [ANN.result(b"ann"), BOB.result(b"bob")]
        self.tell_switch(wire.batched(Kind.RESPONSES, results, MEDIUM, count=1))
        self.expect(LEFT, ANN.delivery(wire.single_result(results[0], MEDIUM)))


class ResultForAnUnknownClientIsDropped(TriageCase):
    def runTest(self):
        results = [STRANGER.result(b"lost"), ANN.result(b"kept")]
        with self.counting("drops", unknown_client=1):
            self.tell_switch(wire.batched(Kind.RESPONSES, results, MEDIUM))
        self.expect(LEFT, ANN.delivery(wire.single_result(results[1], MEDIUM)))


class ReusedConnectionDoesNotGetItsPredecessorsResult(TriageCase):
    def runTest(self):
        heir = replace(BOB, connection=ANN.connection)
        self.tables.remove(entries.client(ANN))
        self.tables.add(entries.client(heir))
        results = [ANN.result(b"old"), heir.result(b"new")]
        self.tell_switch(wire.batched(Kind.RESPONSES, results, MEDIUM))
        self.expect(RIGHT, heir.delivery(wire.single_result(results[1], MEDIUM)))


class AnswerToASteeredRequestGetsTheClientsAddressBack(TriageCase):
    def runTest(self):
        alone = wire.single_result(BOB.result(b"short"), MEDIUM)
        part = wire.fragment(bytes(range(201)), total_bytes=999, offset=500, **BOB.identity)
        for payload in (alone, part):
            self.send(SERVER, SERVER.udp_to(SWITCH, payload, dport=hosts.source_port(0)))
            self.expect(RIGHT, BOB.delivery(payload))


class ResponsesAreNeverForwardedOrFlooded(TriageCase):
    def runTest(self):
        responses = wire.batched(Kind.RESPONSES, [ANN.result(b"a"), BOB.result(b"b")], MEDIUM)
        nobody = replace(SWITCH, ip="10.0.0.99")
        with self.counting("drops", stray=2):
            self.send(SERVER, SERVER.udp_to(LEFT, responses), SERVER.udp_to(nobody, responses))
