"""Each folder of `stored/` is what a killed server of that format left. None is ever remade."""

import shutil
import struct
from pathlib import Path

import pytest

POST, LOOKUP, BALANCE = range(3)


@pytest.mark.parametrize("stored", sorted(Path(__file__).with_name("stored").iterdir()))
def test_an_old_data_directory_opens_whole_and_takes_more(rig, stored):
    flags = ("--data-dir", str(shutil.copytree(stored, rig.directory / "data")))
    server = rig.start(*flags)
    assert rig.connect().call(POST, struct.pack("=QIi", 4, 2, 1))[0] == 0
    server.kill()
    server.wait()

    rig.start(*flags)
    client = rig.connect()
    balances = [client.call(BALANCE, struct.pack("=II", account, 0))[1] for account in (1, 2)]
    assert [struct.unpack("=Qq", balance) for balance in balances] == [(2, 30), (2, 6)]
    assert rig.manage("check")["consistent"]
