"""Setting up the NIC of a server's host."""

import pytest

from txtriage_base.errors import TxtriageError
from txtriage_control import Deployment
from txtriage_testbed import tuning
from txtriage_testbed.tuning import prepare_interface, spread_receiving

from .stand_in_host import NET, StandInHost

TUNED = Deployment().server_host.but(tune=True)


@pytest.mark.parametrize(
    "nic",
    [
        {},
        {"irdma": True},
        {"queues": 1},
        {"reach": 0},
        {"table": [0, 1, 2, 3] * 32},
        {"table": [4, 5] * 64},
        {"table": [0] * 96 + [2] * 32},
        {"files": {f"{NET}/queues/rx-1/rps_cpus": "000000ff"}},
    ],
    ids=["plain", "E810", "one queue", "no table", "narrowed", "offset", "weighted", "RPS on"],
)
def test_each_worker_gets_a_queue_and_every_change_is_undone(nic):
    host = StandInHost(**nic)
    before = host.state()
    spread_receiving(host.node, [4, 5])
    assert (host.interrupt_cpus(), host.rps()) == (["4", "5"], {0})
    assert (host.hashed, host.irqbalance) == ("sdfn", False)
    host.close()
    assert host.state() == before


@pytest.mark.parametrize(
    ("nic", "workers"),
    [
        ({"queues": 24, "reach": 16}, 20),
        ({"queues": 2, "irdma": True}, 4),
        ({"managed_interrupts": True}, 4),
    ],
    ids=["82599", "E810 with few queues", "interrupts that cannot be moved"],
)
def test_rps_reaches_the_workers_that_the_nic_cannot(nic, workers):
    host = StandInHost(**nic)
    spread_receiving(host.node, range(workers))
    assert host.rps() == {2**workers - 1}


def test_rss_off_leaves_one_cpu_and_no_rps_and_the_way_back_restores_both():
    host = StandInHost(queues=16, reach=16, irdma=True)
    spread_receiving(host.node, range(20))
    spread = host.table_in_use(), host.rps()
    spread_receiving(host.node, [0])
    assert (host.interrupt_cpus(), host.rps()) == (["0"], {0})
    spread_receiving(host.node, range(20))
    assert (host.table_in_use(), host.rps()) == spread


def test_rss_off_switches_off_the_rps_that_stood_in_for_queues():
    host = StandInHost()
    spread_receiving(host.node, range(64))
    spread_receiving(host.node, [0])
    assert host.rps() == {0}


def test_changing_rss_between_slices_does_not_reset_the_link():
    host = StandInHost()
    for cpus in ([4, 5], [4], [4, 5]):
        spread_receiving(host.node, cpus)
    assert host.resets == 0


def test_a_link_that_was_reset_is_waited_for():
    host = StandInHost(reach=0, mtu=1500)
    prepare_interface(host.node, TUNED, 9000)
    assert (host.resets, host.looks_until_link) == (1, 0)
    spread_receiving(host.node, [4])
    assert (host.resets, host.looks_until_link) == (2, 0)


def test_a_link_that_does_not_return_is_named(monkeypatch):
    monkeypatch.setattr(tuning, "LINK_SECONDS", 0)
    with pytest.raises(TxtriageError, match="eth2 on host db lost its link"):
        spread_receiving(StandInHost(reach=0).node, [4])


def test_a_link_that_the_switch_has_not_brought_up_is_not_waited_for():
    host = StandInHost(reach=0, link=False)
    spread_receiving(host.node, [4])
    assert host.interrupt_cpus() == ["4"]
