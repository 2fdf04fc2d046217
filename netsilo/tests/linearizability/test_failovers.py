"""Porcupine judges histories of reads and writes on replicas whose primary is taken away."""

import asyncio
import io
import json
import signal

import pytest
from replica_set import ReplicaSet, needs_etcd

import txtriage
from rig.waiting import pause
from txtriage_experiments.witness import Witness

pytestmark = needs_etcd


async def read_from_a_deposed_primary(copies, history):
    """Each client knows only one copy, as if the network kept it from the others."""
    old = copies.primary_of(*copies.ips)
    async with await txtriage.connect_async(old) as left_behind:
        await Witness(left_behind, 0, history).record(number=1, account=0, amount=10)
        pause(copies.processes[old])
        new = copies.primary_of(*set(copies.ips) - {old})
        async with await txtriage.connect_async(new) as client:
            await Witness(client, 0, history).record(number=2, account=0, amount=5)
        for name in {*copies.ips, "etcd"} - {old}:
            pause(copies.processes[name])
        copies.processes[old].send_signal(signal.SIGCONT)
        await Witness(left_behind, 0, history, timeout_s=2).record(number=3, account=0, amount=0)


@pytest.mark.parametrize(("fencing", "violated_rows"), [("on", []), ("off", [0])])
def test_only_fencing_keeps_a_deposed_primary_from_answering(
    tmp_path, check, fencing, violated_rows
):
    history = io.StringIO()
    with ReplicaSet(tmp_path) as copies:
        copies.start_etcd()
        for ip in copies.ips:
            copies.start(ip, "--fencing", fencing, "--servers", ip)
        asyncio.run(read_from_a_deposed_primary(copies, history))
    assert check(history.getvalue()) == {"checked": 3, "violated_rows": violated_rows}


@pytest.mark.emulated
def test_sealed_chaos_loses_nothing_and_its_history_is_linearizable(cli, tmp_path, check):
    faults = "--faults wipe_disk,pause_server,cut_network --seconds 1 --rate 300"
    done = cli(f"chaos --replicas 3 --sealed {faults} --history history --json result")
    assert done.returncode == 0, done.stderr
    result = json.loads((tmp_path / "result").read_text())
    assert result["committed"] > 0 and result["consistent"]
    assert result["lost"] == result["duplicated"] == result["unknown"] == 0
    assert result["failovers"] == len(result["failover_ms"]) == 3
    verdict = check((tmp_path / "history").read_text())
    assert verdict["checked"] > 50 and verdict["violated_rows"] == []
