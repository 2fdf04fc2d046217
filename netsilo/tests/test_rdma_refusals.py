"""NetSilo says what `--transport rdma` lacks. What needs a RoCE stack is in tests/rdma/."""

import subprocess

import pytest

from txtriage_base.installed import installed


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ((), "needs --switch"),
        (("--switch", "127.0.0.2", "--listen", "127.0.0.3"), "rdma link add"),
        (("--ring-slots", "6"), "power of two"),
        (("--ring-slots", "0"), "--ring-slots"),
    ],
)
def test_refusal_is_one_line_that_says_what_to_do(flags, advice):
    argv = [installed("bin/netsilo"), "--workload", '{"name": "ledger"}', "--transport", "rdma"]
    done = subprocess.run([*argv, *flags], capture_output=True, text=True, timeout=30)
    if "this build has no rdma transport" in done.stderr:
        pytest.skip("built without libibverbs-dev")
    assert done.returncode == 2
    assert advice in done.stderr
    assert len(done.stderr.splitlines()) == 1
