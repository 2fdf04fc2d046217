import pytest

from txtriage_testbed import placement
from txtriage_testbed.placement import Placement, cpu_mask, place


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


def test_a_mask_past_32_cpus_has_groups():
    assert cpu_mask([0, 1, 1]) == "00000003"
    assert cpu_mask([0, 33]) == "00000002,00000001"
