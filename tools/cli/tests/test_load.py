"""`txtriage load`, with the deployment's management sockets played by the test."""

import json

import pytest
from click.testing import CliRunner

from txtriage_base.management import UnreachableError
from txtriage_cli import load
from txtriage_experiments.slices import OUTCOMES

RUN = dict.fromkeys(OUTCOMES, 0) | {"seconds": 1, "completed": 3, "mix": {"read": 3}, "late_ns": 0}
RUN |= {"latency_ns": [[5000, 3]], "latency_ns_by_procedure": {"read": [[5000, 3]]}}


@pytest.fixture
def run(monkeypatch):
    """Each of `script` is what an operation answers or raises, time after time."""

    def run(*flags, **script):
        asked = []
        script["status"] = [{"loads": {"load-h1": "h1"}, "deployment": {}}]

        def call(socket, op, **_):
            asked.append(f"{socket} {op}")
            answer = script[op].pop(0) if op in script else {}
            if isinstance(answer, BaseException):
                raise answer
            return answer

        monkeypatch.setattr(load, "running_socket", lambda process, name: process)
        monkeypatch.setattr(load.management, "call", call)
        return CliRunner().invoke(load.command, flags), asked

    return run


def test_it_sends_nothing_until_the_switch_knows_its_clients(run):
    done, asked = run("--seconds=1", run=[RUN])
    assert done.exit_code == 0 and "3 txn/s   p50 5 us" in done.stdout
    assert asked[1:] == ["load-h1 connect", "controller sync", "load-h1 run", "load-h1 connect"]


def test_it_goes_on_without_a_controller_and_says_so(run):
    done, _ = run("--seconds=1", run=[RUN], sync=[UnreachableError("It is down.")])
    assert done.exit_code == 0 and "It is down." in done.stderr and "txn/s" in done.stdout


def test_an_interrupted_run_still_writes_the_seconds_that_it_finished(run):
    done, asked = run("--json=-", run=[RUN, RUN, KeyboardInterrupt()])
    result = json.loads(done.stdout)
    assert (result["txn_per_s_slices"], result["procedures"]["read"]["p99_us"]) == ([3, 3], 5)
    assert done.exit_code and asked[-1] == "load-h1 connect"


def test_a_part_of_a_second_is_the_last_line(run):
    done, _ = run("--seconds=1.5", "--json=-", run=[RUN, RUN | {"seconds": 0.5}])
    result = json.loads(done.stdout)
    assert (result["txn_per_s_slices"], result["setup"]["seconds"]) == ([3, 6], 1.5)
