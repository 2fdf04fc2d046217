"""`mn --custom`, with txtriage's topology and with the example of one's own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from txtriage_mininet.privilege import root_path

ROOT = Path(__file__).parents[2]
CUSTOM = ROOT / "mininet/txtriage_mininet/custom.py"
EXAMPLE = ROOT / "examples/mininet/two_switches.py"

NAMESPACES = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
# Should mn get to its own set-up or clean-up, those find nothing of the machine's to change.
CONFINE = """
mount --bind "$HOME" "$HOME"
mount --rbind /tmp /tmp
mount -o remount,bind,ro /tmp
mount -t tmpfs none /run
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
test ! -w /tmp
test ! -w /proc/sys/fs/file-max
cd "$HOME"
"$@"
"""


@pytest.fixture
def home():
    if subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode != 0:
        pytest.skip("mn runs only in a user namespace, which this machine refuses")
    with TemporaryDirectory(prefix="txtriage-") as directory:
        Path(directory, "small.yaml").write_text("workload: {records: 1000}")
        yield Path(directory)


def mn(home, custom, flags, *script):
    (home / "script").write_text("\n".join(script))
    program = [sys.executable, Path(sys.executable).with_name("mn"), "--custom", custom]
    program += ["--controller", "none", "--test", "none", "--post", "script", *flags.split()]
    own = dict.fromkeys(("HOME", "TMPDIR", "TXTRIAGE_RUN_DIR"), str(home))
    return subprocess.run(
        [*NAMESPACES, "sh", "-ec", CONFINE, "confine", *program],
        env=os.environ | own | {"PATH": root_path()},
        input="",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


def test_a_client_behind_the_examples_second_switch_is_triaged(home):
    run = mn(
        home,
        EXAMPLE,
        "--topo racks,20 --switch txtriage,deployment=small.yaml",
        "pingall 5",
        "sh txtriage load --host h3 --seconds 1 --rate 500 --json load.json",
        "sh txtriage status --json status.json",
        "py s2.cmd('tc -s qdisc show dev arrivals3')",
    )
    assert run.returncode == 0 and "0% dropped (12/12 received)" in run.stdout, run.stdout
    completed = json.loads((home / "load.json").read_text())["completed"]
    status = json.loads((home / "status.json").read_text())
    assert status["controller"]["counters"]["ways"]["inline"] >= completed > 0
    # Their responses left the switch over the slow link.
    shaped = re.search(r"rate 20Mbit.*\s+Sent \d+ bytes (\d+) pkt", run.stdout)
    assert shaped and int(shaped[1]) >= completed, run.stdout
    assert not (home / "default").exists()


def test_txtriages_topology_has_a_server_and_as_many_clients_as_asked(home):
    flags = "--topo txtriage,3 --switch txtriage,deployment=small.yaml"
    run = mn(home, CUSTOM, flags, "pingall 5", "py server.IP() + ' ' + s1.IP()")
    assert "(12/12 received)" in run.stdout and "10.0.0.1 10.0.0.254" in run.stdout, run.stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--topo torus,3,3 --switch txtriage", "has a loop through"),
        ("--topo txtriage --switch txtriage,server=sever", "Did you mean `server`?"),
        ("--ipbase 10.9.0.0/24 --switch txtriage", "free address of 10.9.0.0/24"),
    ],
)
def test_a_network_that_cannot_work_is_refused_without_mininets_clean_up(home, flags, cause):
    run = mn(home, CUSTOM, flags)
    assert run.returncode == 1 and cause in run.stdout, run.stdout
    assert "Removing" not in run.stdout and "resource limits" not in run.stdout
