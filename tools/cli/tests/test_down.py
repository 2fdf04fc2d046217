import threading

import pytest
from click.testing import CliRunner

from txtriage_base.errors import TxtriageError
from txtriage_cli import down
from txtriage_testbed.run_directory import claim, is_claimed, running_socket


@pytest.fixture(autouse=True)
def run_directories(monkeypatch, tmp_path):
    monkeypatch.setenv("TXTRIAGE_RUN_DIR", str(tmp_path))


def test_down_waits_for_a_deployment_that_is_already_on_its_way_down():
    claimed = claim("ending")
    claimed.__enter__()
    threading.Timer(0.5, claimed.__exit__, (None, None, None)).start()
    assert CliRunner().invoke(down.command, ["--name", "ending"]).exit_code == 0
    assert not is_claimed("ending")


def test_a_deployment_without_its_supervisor_is_said_to_be_on_its_way():
    with claim("ending"), pytest.raises(TxtriageError, match="is on its way up or down"):
        running_socket("testbed", "ending")
