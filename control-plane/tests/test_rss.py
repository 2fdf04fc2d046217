import json
import random
import textwrap
from ipaddress import IPv4Address

import pytest

from txtriage_base.errors import InputError
from txtriage_control.rss.computing import queues_of
from txtriage_control.rss.ethtool import parse_printout
from txtriage_control.rss.nic import Interrupt, queue_interrupts
from txtriage_control.rss.search import Sighting, find_source_ports
from txtriage_control.rss.toeplitz import Flow, Rss, toeplitz

from .stand_ins import planned

# The key and the vectors are those of Microsoft's "Verifying the RSS Hash Calculation".
KEY = bytes.fromhex(
    "6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c6a42b73bbeac01fa"
)
VECTORS = [
    ("66.9.149.187", 2794, "161.142.100.80", 1766, 0x323E8FC2, 0x51CCC178),
    ("199.92.111.2", 14230, "65.69.140.83", 4739, 0xD718262A, 0xC626B0EA),
    ("24.19.198.95", 12898, "12.22.207.184", 38024, 0xD2D0A5DE, 0x5C2B394A),
]

BLOCKS = tuple(index // 32 for index in range(128))
FLOW = Flow(IPv4Address("10.0.0.254"), IPv4Address("10.0.0.1"), 7424)
FUNCTIONS = "RSS hash function:\n    toeplitz: on\n    xor: off\n    crc32: off\n"
ADDRESSES_ONLY = "UDP over IPV4 flows use these fields for computing Hash flow key:\nIP SA\nIP DA\n"
WITH_PORTS = (
    f"{ADDRESSES_ONLY}L4 bytes 0 & 1 [TCP/UDP src port]\nL4 bytes 2 & 3 [TCP/UDP dst port]\n"
)


def printed(table=BLOCKS, key=KEY):
    rows = "".join(
        f"{first:5}: " + "".join(f" {queue:5}" for queue in table[first : first + 8]) + "\n"
        for first in range(0, len(table), 8)
    )
    heading = f"RX flow hash indirection table for eth2 with {max(table) + 1} RX ring(s):\n"
    return f"{heading}{rows}RSS hash key:\n{key.hex(':')}\n{FUNCTIONS}"


def wrapped(text, columns):
    lines = text.splitlines()
    return "\n".join(line[i : i + columns] for line in lines for i in range(0, len(line), columns))


@pytest.mark.parametrize(("source", "port", "to", "to_port", "addresses", "with_ports"), VECTORS)
def test_the_hash_gives_the_published_values(source, port, to, to_port, addresses, with_ports):
    data = Flow(IPv4Address(source), IPv4Address(to), to_port).hash_input(port)
    assert (toeplitz(KEY, data[:8]), toeplitz(KEY, data)) == (addresses, with_ports)


@pytest.mark.parametrize("table", [BLOCKS, (1, 5) * 64, tuple(n % 63 for n in range(512))])
def test_each_port_leads_to_its_queue_through_the_indirection_table(table):
    key = random.Random(1).randbytes(52)
    ports = Rss(key, table).source_ports(FLOW, range(64))
    assert ports.keys() == set(table)
    for queue, port in ports.items():
        assert table[toeplitz(key, FLOW.hash_input(port)) & (len(table) - 1)] == queue


@pytest.mark.parametrize(
    "text",
    [
        printed(),
        f"root@db:~# ethtool -x eth2\n{printed()}root@db:~# ",
        f"```console\n$ sudo ethtool -x eth2\n[sudo] password for me:\n{printed()}```",
        f"\x1b[01;32mme@db\x1b[00m$ ethtool -x eth2\n\x1b[?2004l{printed()}",
        textwrap.indent(printed(), "> > "),
        textwrap.indent(printed(), "# "),
        printed().replace("     ", "\t").replace("\n", "  \n\n").upper(),
        wrapped(printed(), 80),
        wrapped(printed(), 79),
        wrapped(printed(), 118),
        printed().replace(":d0:", "\nd0:"),
        printed().replace("key:\n", "key: "),
        printed().removesuffix(FUNCTIONS),
        printed().replace(FUNCTIONS, "RSS hash function:\n    Operation not supported\n"),
        printed() + "RSS input transformation:\n    symmetric-xor: off\n",
        WITH_PORTS + printed(),
        printed() + WITH_PORTS + ADDRESSES_ONLY.replace("IPV4", "IPV6"),
        json.dumps([{"rss-indirection-table": BLOCKS, "rss-hash-key": list(KEY)}], indent=4),
    ],
    ids=lambda _: "",
)
def test_ethtools_output_is_read_as_it_is_printed_and_pasted(text):
    assert parse_printout(text, "x").rss() == Rss(KEY, BLOCKS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Cannot get RX ring count: Operation not supported", "no indirection table.*probe"),
        (printed().replace("   64:", "   72:"), "x:10: this row begins at 72, not at 64"),
        (printed(BLOCKS[:64]).replace("RSS hash key", "...\nRSS hash key"), "x:10: .* cut short"),
        (printed(BLOCKS[:40]), "40 entries, not a power of two"),
        (printed() + printed(), "a second table"),
        (printed(key=KEY[:27]), "key is cut short"),
        (printed(key=bytes(40)), "one of zeros.*hkey"),
        (printed().replace(KEY.hex(":"), "Operation not supported"), "no hash key"),
        (
            printed().replace("toeplitz: on", "toeplitz: off").replace("xor: off", "xor: on"),
            "hashes with xor.*ethtool -X eth2 hfunc toeplitz.*probe",
        ),
        (printed() + "RSS input transformation:\n symmetric-xor: on", "ethtool -X eth2 xfrm none"),
        (printed() + ADDRESSES_ONLY, "ethtool -N eth2 rx-flow-hash udp4 sdfn"),
        ('[{"rss-indirection-table": [0, 1', "not the whole output"),
    ],
    ids=lambda _: "",
)
def test_what_cannot_be_computed_is_refused_with_the_remedy(text, message):
    with pytest.raises(InputError, match=message):
        parse_printout(text, "x").rss()


@pytest.mark.parametrize(
    ("receiving", "other"),
    [
        ("eth2-TxRx-{}", "eth2"),
        ("i40e-eth2-TxRx-{}", "i40e-0000:3b:00.0:misc"),
        ("eth2-rx-{}", "eth2-tx-1"),
        ("eth2-Tx-Rx-{}", "ena-mgmnt@pci:0000:00:05.0"),
        ("mlx5_comp{}@pci:0000:3b:00.0", "mlx5_async0@pci:0000:3b:00.0"),
        ("virtio1-input.{}", "virtio1-output.1"),
        ("i40e-eth2-TxRx-{}", "i40e-0000:3b:00.0:fdir-TxRx-0"),
        ("ice-eth2-TxRx-{}", "ice-0000:3b:00.0:ctrl-TxRx-0"),
        ("ice-eth2-TxRx-{}", "irdma-0000:3b:00.0-CEQ-1"),
        ("eth2-TxRx-{}", "bnxt_re-nq-1@pci:0000:3b:00.0"),
        ("eth2-rxtx-{}", "eth3-rxtx-0"),
        ("eth2-{}", "eth2-tx-0"),
        ("hns3-0000:7d:00.0-TxRx-{}", "hns-aeq-0"),
        ("i40e-renamed-TxRx-{}", "i40e-0000:3b:00.0:fdir-TxRx-0"),
    ],
)
def test_each_queues_interrupt_and_cpus_are_found(tmp_path, receiving, other):
    assert_two_queues(tmp_path, receiving.format(0), receiving.format(1), other)


def test_interrupts_that_are_counted_from_one_begin_at_queue_zero(tmp_path):
    assert_two_queues(tmp_path, "eth2-rx-1", "eth2-rx-2", "eth2-0")


def assert_two_queues(tmp_path, first, second, other):
    names = {40: first, 41: second, 42: other, 50: "eth9-TxRx-0"}
    for number in names:
        (irq := tmp_path / f"proc/irq/{number}").mkdir(parents=True)
        (irq / "smp_affinity_list").write_text("0-2,8\n")
    (tmp_path / "proc/irq/41/effective_affinity_list").write_text("2\n")
    lines = (f" {n}:  10  0  IR-PCI-MSI 524288-edge  {name}" for n, name in names.items())
    (tmp_path / "proc/interrupts").write_text("  CPU0  CPU1\n" + "\n".join(lines))
    for number in (40, 41, 42):
        (tmp_path / f"sys/class/net/eth2/device/msi_irqs/{number}").mkdir(parents=True)
    assert queue_interrupts("eth2", tmp_path) == {
        0: Interrupt(40, frozenset({0, 1, 2, 8})),
        1: Interrupt(41, frozenset({2})),
    }


def test_a_cpu_without_a_queue_is_told_which_interrupt_to_pin():
    interrupts = {0: Interrupt(40, frozenset({4})), 1: Interrupt(41, frozenset({5}))}
    assert queues_of(5, {0, 1}, interrupts) == {1}
    with pytest.raises(InputError, match=r"echo 5 \| sudo tee /proc/irq/40/"):
        queues_of(5, {0}, interrupts)


def test_with_fewer_queues_than_cpus_the_remedy_is_rps():
    interrupts = {queue: Interrupt(40 + queue, frozenset({queue})) for queue in range(20)}
    with pytest.raises(InputError, match=r"only 16 queues, for 20 CPUs.*rps_cpus"):
        queues_of(16, set(range(16)), interrupts, worker_cpus=20)


class Nic:
    """Answers probes. Worker n runs on CPU n."""

    def __init__(self, cpu_of):
        self.cpu_of = cpu_of
        self.probed = []

    async def probe(self, worker, ports):
        self.probed += ports
        return Sighting(ports, [port for port in ports if self.cpu_of(worker, port) == worker])


def toeplitz_nic(worker, port):
    return Rss(KEY, BLOCKS).queue_of(Flow(FLOW.source, FLOW.destination, 7424 + worker), port)


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "rss.txt").write_text(printed())
    return {"rss_file": tmp_path / "rss.txt"}


async def test_computed_ports_are_verified_with_a_few_probes(saved):
    nic = Nic(toeplitz_nic)
    findings = await find_source_ports(planned(server=saved), nic.probe, {})
    assert [toeplitz_nic(*found) for found in findings.ports.items()] == [0, 1]
    assert len(nic.probed) == 2 * (4 + 1)


async def test_probing_takes_over_when_the_nic_is_not_as_it_says(saved):
    nic = Nic(lambda _, port: (port - 7) % 200)
    findings = await find_source_ports(planned(server=saved), nic.probe, {})
    assert (findings.ports, findings.notes) == ({0: 49207, 1: 49208}, [])
    only_computing = planned(server=saved, policy={"find_ports": "compute"})
    findings = await find_source_ports(only_computing, nic.probe, {})
    assert findings.ports == {}
    assert "find_ports: probe" in findings.notes[0]


async def test_a_nic_that_ignores_ports_is_told_the_remedy():
    findings = await find_source_ports(planned(), Nic(lambda *_: 0).probe, {})
    assert findings.ports.keys() == {0}
    assert "worker 1 (CPU 1)" in findings.notes[0]
    assert "rx-flow-hash udp4 sdfn" in findings.notes[0]


async def test_a_known_port_is_replaced_only_when_it_is_seen_elsewhere():
    async def lost(_worker, _ports):
        return Sighting([], [])

    known = {0: 60000, 1: 60002}
    findings = await find_source_ports(planned(), Nic(lambda _, port: port % 2).probe, known)
    assert findings.ports == {0: 60000, 1: 49153}
    findings = await find_source_ports(planned(), lost, known)
    assert findings.ports == known
    assert "not verified" in findings.notes[0]
