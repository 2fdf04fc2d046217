"""The P4Runtime driver against the embedded switch, and against BMv2 where it is installed."""

import asyncio
import random
import shutil
import subprocess
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Address
from itertools import pairwise

import pytest

from rig import hosts, wire
from txtriage_control import Deployment, plan, table_contents
from txtriage_control.drivers.choice import connector
from txtriage_control.drivers.interface import SwitchError
from txtriage_control.model.announcement import Connection, QueuePair, Worker
from txtriage_control.tables.changes import Step, changes
from txtriage_control.tables.entries import Action, Key
from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime.service import Service

from .stand_ins import announced, client, controlling


@asynccontextmanager
async def embedded(address):
    with NativeSwitch() as switch:
        async with Service(switch, device_id=0, cpu_port=None).serving(address):
            yield switch


@asynccontextmanager
async def bmv2(address):
    flags = ["--no-p4", "--device-id", "0", "--", "--grpc-server-addr", address]
    process = await asyncio.create_subprocess_exec(
        "simple_switch_grpc", *flags, stdout=subprocess.DEVNULL
    )
    try:
        yield
    finally:
        process.kill()
        await process.wait()


@pytest.fixture
def address(sockets):
    return f"unix:{sockets}/switch.sock"


@pytest.fixture(params=[embedded, bmv2])
def switch(request, address):
    if request.param is bmv2 and not shutil.which("simple_switch_grpc"):
        pytest.skip("simple_switch_grpc is not on PATH")
    return partial(request.param, address)


@pytest.fixture
def connect(address):
    return partial(connector(Deployment()), address)


async def test_a_controller_that_restarts_finds_4096_clients_in_place(switch, connect, server):
    pair = QueuePair(17, 0xFEDCBA98, 0x7F00_0000_0000, 256, 4096)
    server.announcement = replace(announced(), workers=(Worker(0, pair), Worker(1, pair)))
    for number in range(4096):
        server.connect(client(number))
    rules = [{"affinity": [0, 1], "type": 0, "queue": "hot", "priority": 3}]
    deployment = Deployment.of(
        {"server": {"transport": "rdma"}, "policy": {"rdma": "full", "rules": rules}}
    )
    patiently = {"seconds": 120}

    async with server.running(), switch():
        async with controlling(connect, server, deployment) as ops:
            await ops.sync(patiently)
            first = await ops.status({})
        async with controlling(connect, server, deployment) as ops:
            await ops.sync(patiently)
            second = await ops.status({})
            await ops.apply({"policy": {"batching": "fixed"}})
            await ops.bypass({})
    assert first["writes"] > 2 * 4096
    assert (second["installed"], second["writes"]) == (4096, 0)
    assert list(first["counters"]["ways"]) == ["inline", "staged", "direct", "untouched"]


async def test_a_switch_that_restarts_gets_its_program_and_tables_again(switch, connect, server):
    server.connect(client(1))
    async with server.running(), controlling(connect, server) as ops:
        for _ in range(2):
            async with switch():
                await ops.sync({"seconds": 120})
                status = await ops.status({})
                assert status["installed"] == 1
                assert status["counters"]
            while (await ops.status({}))["converged"]:  # noqa: ASYNC110
                await asyncio.sleep(0.01)


async def test_a_refusal_names_the_write(address, connect):
    missing = Step("delete", "ports", [(Key.of("ports", port=9), Action.of("trust"))])
    async with embedded(address), connect() as driver:
        with pytest.raises(SwitchError, match="did not delete 1 in ports"):
            await driver.write(missing)


# Two lives of a server. The second gives the same ids and UDP ports to clients on the other host.
BEFORE = [hosts.Client(hosts.LEFT, 1, 0xA1, 40001), hosts.Client(hosts.RIGHT, 2, 0xB2, 40002)]
AFTER = [hosts.Client(hosts.RIGHT, 1, 0xC1, 40001), hosts.Client(hosts.LEFT, 2, 0xD2, 40002)]
AFTER.append(hosts.Client(hosts.LEFT, 3, 0xE3, 40001))


def contents_for(clients, policy):
    named = {"server": hosts.SERVER, "left": hosts.LEFT, "right": hosts.RIGHT}
    deployment = Deployment.of(
        {
            "switch": {"mac": hosts.SWITCH.mac},
            "hosts": [{"name": name, **vars(host)} for name, host in named.items()],
            "policy": policy,
        }
    )
    connections = [
        Connection(c.connection, c.connect_token, IPv4Address(c.host.ip), c.udp_port)
        for c in clients
    ]
    return table_contents(plan(deployment, announced()), connections, {0: 50000, 1: 50001})


def secret(owner):
    return f"secret {owner.connect_token:x}".encode()


def traffic(clients):
    """Every kind of frame that bears a client's bytes, by the port that it comes in on."""
    results = [owner.result(secret(owner)) for owner in clients]
    to_switch = partial(hosts.SERVER.udp_to, hosts.SWITCH)
    frames = [(hosts.SERVER, to_switch(wire.batched(wire.Kind.RESPONSES, results, wire.MEDIUM)))]
    for owner, result in zip(clients, results, strict=True):
        alone = wire.single_result(result, wire.MEDIUM)
        frames += [
            (owner.host, owner.request(secret(owner)).frame),
            (hosts.SERVER, to_switch(alone, dport=50000)),
            (hosts.SERVER, hosts.SERVER.udp_to(owner.host, alone, dport=owner.udp_port)),
        ]
    return [(sender.port, bytes(frame)) for sender, frame in frames]


async def test_after_every_prefix_of_the_writes_no_client_gets_anothers_bytes(address, connect):
    everyone = BEFORE + AFTER
    frames = traffic(everyone)
    states = [
        {},
        contents_for(BEFORE, {"batch_size": 2, "rules": [{"each": "type"}]}),
        contents_for(AFTER, {"batch_size": 3, "batching": "fixed"}),
        contents_for(BEFORE, {"batching": "off", "rss": "standard"}),
    ]
    steps = [step for old, new in pairwise(states) for step in changes(old, new)]
    deliveries = 0
    async with embedded(address) as switch, connect() as driver:
        for step in steps:
            for entry in random.Random(1).sample(step.entries, len(step.entries)):
                await driver.write(step._replace(entries=[entry]))
                sent = (out for port, frame in frames for out in switch.simulate(port, [frame]))
                for port, frame in sent:
                    if port != hosts.SERVER.port:
                        owners = [c for c in everyone if secret(c) in frame]
                        reached = (port, int.from_bytes(frame[36:38]))
                        assert [(c.host.port, c.udp_port) for c in owners] == [reached], entry
                        deliveries += 1
        assert (await driver.counters())["drains"]["full"] > 0
    assert deliveries > len(steps)
