import asyncio
import socket

import pytest

from txtriage_base.errors import InputError
from txtriage_control import Host
from txtriage_testbed.ssh import background_loop, destination_of


def host(ssh):
    return Host(name="db", port=1, ip="10.0.0.1", mac="020000000001", interface="eth0", ssh=ssh)


@pytest.mark.parametrize(
    ("ssh", "destination"),
    [
        ("DB1", (None, "DB1", None)),
        ("Me@LAB@Db1.example:2222", ("Me@LAB", "Db1.example", 2222)),
        ("root@[::1]:22", ("root", "::1", 22)),
    ],
)
def test_a_destination_keeps_its_case_for_the_ssh_configuration(ssh, destination):
    assert destination_of(host(ssh)) == destination


@pytest.mark.parametrize("ssh", ["me@", "db:ssh", "[::1"])
def test_a_malformed_destination_is_refused(ssh):
    with pytest.raises(InputError, match="must be"):
        destination_of(host(ssh))


def test_writing_to_a_process_that_has_stopped_warns_of_nothing(caplog):
    async def forward_late():
        ours, theirs = socket.socketpair()
        _, writer = await asyncio.open_connection(sock=ours)
        theirs.close()
        for _ in range(10):
            writer.write(b"disconnect\n")
        writer.close()

    with background_loop() as loop:
        asyncio.run_coroutine_threadsafe(forward_late(), loop).result()
    assert caplog.messages == []
