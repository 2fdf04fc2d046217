"""What `calibrate` does with a search's outcome, which no live run can be made to give."""

import json
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from txtriage_base.errors import TxtriageError
from txtriage_cli import calibrate
from txtriage_control import Policy, load_policy
from txtriage_experiments.calibration import Outcome
from txtriage_experiments.rungs import Rung
from txtriage_experiments.slices import Spread

BEST = Policy(window=2)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(calibrate, "launcher_for", lambda _: None)
    monkeypatch.setattr(calibrate, "metered", lambda *_: nullcontext())

    def run(gain, *verdict):
        outcome = Outcome({}, Rung("best", BEST), 100 * gain, 100, Spread.of([gain]), *verdict)
        monkeypatch.setattr(calibrate, "calibrate", lambda *_: outcome)
        words = ["ycsb", "--p99", "1ms", "--json", "out.json"]
        return CliRunner().invoke(calibrate.command, words, catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize("consistent", [True, None], ids=["checked", "no checker"])
def test_a_policy_that_pays_is_written(run, tmp_path, consistent):
    assert "Triaging pays" in run(2, consistent)
    assert load_policy(tmp_path / "calibrated.yaml") == BEST


def test_a_policy_that_does_not_pay_is_not_written(run, tmp_path):
    assert "does not pay" in run(1.01, True)
    assert not (tmp_path / "calibrated.yaml").exists()


def test_an_inconsistent_database_fails_the_run_however_large_the_gain(run, tmp_path):
    with pytest.raises(TxtriageError, match=r"not consistent .* a row is missing"):
        run(9, False, ["a row is missing"])
    assert not (tmp_path / "calibrated.yaml").exists()
    result = json.loads((tmp_path / "out.json").read_text())
    assert (result["consistent"], result["pays"]) == (False, False)
