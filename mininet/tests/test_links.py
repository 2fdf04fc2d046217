"""A link's delay, loss and bandwidth, from the file to the kernel."""

import subprocess

import pytest

from txtriage_base.errors import TxtriageError
from txtriage_control import Deployment, SettingError
from txtriage_control.model.link import Link
from txtriage_mininet.emulation import emulate
from txtriage_mininet.privilege import obtain_root, root_path
from txtriage_mininet.shaping import commands


def with_link(**link):
    return Deployment.of({"hosts": ["server", {"name": "h1", "link": link}]})


def has_netem():
    probe = ["unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem"]
    line = [*obtain_root(), "env", f"PATH={root_path()}", *probe]
    return subprocess.run(line, capture_output=True).returncode == 0


@pytest.mark.parametrize("written", ["100Mbit", "100 Mbit/s", "100mbps", "100Mb/s", "0.1G"])
def test_bandwidth_is_read_as_people_write_it(written):
    assert Link.of({"bandwidth": written}).bandwidth == 100_000_000


def test_a_link_survives_being_written_out():
    deployment = with_link(delay="1.5ms", loss="0.00005%", bandwidth="1Gbit")
    assert Deployment.of(deployment.model_dump(mode="json")) == deployment


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("bandwidth", 100, "like 100Mbit"),
        ("bandwidth", "100MB/s", "rate in bits"),
        ("bandwidth", "0Mbit", "from 10kbit"),
        ("loss", 0.1, "like 0.5%"),
        ("loss", "101%", "up to 100"),
        ("delay", 5, "Give it a unit"),
        ("delay", "11s", "at most 10s"),
    ],
)
def test_a_doubtful_value_is_refused(key, value, cause):
    with pytest.raises(SettingError, match=rf"hosts\[1\].link.{key}: .*{cause}"):
        with_link(**{key: value})


def test_only_an_emulated_cable_takes_settings():
    with pytest.raises(SettingError, match="kind memory has no emulated link"):
        Deployment.of({"hosts": ["server", {"name": "a", "kind": "memory", "link": {"loss": 0}}]})


def test_both_directions_are_delayed_and_then_limited():
    link = Link.of({"delay": "5ms", "loss": "0.5%", "bandwidth": "1Gbit"})
    assert commands("eth0", link, 9000)[3:] == [
        f"tc qdisc add dev {device} {discipline}"
        for device in ("eth0", "arrivals")
        for discipline in (
            "root handle 1: netem limit 100000 delay 5000us loss 0.500000%",
            "parent 1:1 tbf rate 1000000000bit burst 125000 latency 50ms",
        )
    ]


def test_a_link_that_does_nothing_costs_nothing():
    assert commands("eth0", Link.of({"delay": "0ms", "loss": "0%"}), 9000) == []


@pytest.mark.emulated
def test_delay_and_loss_reach_the_kernel_or_the_message_names_netem(tmp_path):
    network = emulate(with_link(delay="5ms", loss="1%"), tmp_path)
    if has_netem():
        with network as testbed:
            assert testbed.nodes["h1"].run("tc", "qdisc").count("delay 5ms loss 1%") == 2
    else:
        with pytest.raises(TxtriageError, match=r"no netem.* h1 .*sch_netem"), network:
            pass
