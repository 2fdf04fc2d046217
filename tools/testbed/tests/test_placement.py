from itertools import pairwise
from pathlib import Path
from unittest.mock import Mock

import pytest

from txtriage_control import Deployment
from txtriage_testbed import placement, programs
from txtriage_testbed.placement import (
    Placement,
    cpu_mask,
    place,
    port_cpus,
    spare_cpus,
    with_workers,
)


@pytest.fixture
def four_cores_of_two_threads(monkeypatch):
    monkeypatch.setattr(placement, "_threads_of_core", lambda cpu: {cpu % 4, cpu % 4 + 4})
    return list(range(8))


def test_the_load_side_gets_no_thread_of_a_workers_core(four_cores_of_two_threads):
    assert place(four_cores_of_two_threads, 2) == Placement((2, 3), (0, 1, 4, 5))


def test_sibling_threads_are_shared_only_when_the_cores_run_out(four_cores_of_two_threads):
    assert place(four_cores_of_two_threads, 5) == Placement((0, 1, 2, 3, 7), (4, 5, 6))


def test_more_workers_than_cpus_double_up(four_cores_of_two_threads):
    assert place([0, 1], 3) == Placement((0, 1, 1), (0, 1))


@pytest.fixture
def cores(monkeypatch):
    """Pretend that the machine has so many cores of two threads."""

    def pretend(count):
        monkeypatch.setattr(placement.os, "sched_getaffinity", lambda _: set(range(2 * count)))
        monkeypatch.setattr(placement, "_threads_of_core", lambda n: {n % count, n % count + count})

    return pretend


@pytest.mark.parametrize(
    ("count", "workers", "threads"),
    [
        (16, 1, {}),
        (4, 2, {}),
        (5, 2, {4: (2,)}),
        (8, 3, {4: (2,), 5: (4,), 1: (3,)}),
        (16, 2, {4: (2,), 5: (4,), 1: (3, 5)}),
    ],
)
def test_spare_cores_go_to_load_generators_and_the_servers_link(cores, count, workers, threads):
    cores(count)
    assert port_cpus(with_workers(Deployment(), workers)) == threads


def test_hosts_that_the_user_wrote_get_no_threads_unasked(cores):
    cores(16)
    written = Deployment.of({"hosts": ["server", {"name": "mine", "kind": "memory"}]})
    assert with_workers(written, 2).hosts == written.hosts


def test_housekeeping_shares_the_switchs_cpu_only_when_there_is_no_other(four_cores_of_two_threads):
    deployment = Deployment.of({"server": {"cpus": [3]}, "switch": {"cpu": 0, "link_cpus": [1]}})
    assert spare_cpus([0, 1, 2, 3], deployment) == [2]
    assert spare_cpus([0, 3], deployment) == [0]


@pytest.mark.parametrize(
    ("server", "flag"),
    [
        ({}, ["1,2"]),
        ({"log_cpus": [3]}, ["3"]),
        ({"command": "bank"}, []),
        ({"data_dir": None}, []),
    ],
)
def test_only_a_durable_netsilo_is_told_where_to_log(four_cores_of_two_threads, server, flag):
    node = Mock(machine=Mock(facts={"cpus": [0, 1, 2, 3]}), directory=Path("/run"))
    settings = {"server": {"cpus": [3], "data_dir": "/db", **server}, "switch": {"cpu": 0}}
    argv = programs.server(node, Deployment.of(settings), "{}").argv
    assert [value for name, value in pairwise(argv) if name == "--log-cpus"] == flag


def test_a_mask_past_32_cpus_has_groups():
    assert cpu_mask([0, 1, 1]) == "00000003"
    assert cpu_mask([0, 33]) == "00000002,00000001"
