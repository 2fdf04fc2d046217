"""YCSB's own driver on our bindings. `make java` builds them."""

import json
import random
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from ycsb_driver import JAVA_OPTS, LAUNCHER, drive
from ycsb_servers import on_loopback

import txtriage
from rig.waiting import wait_until_listening
from txtriage_base import management
from txtriage_base.certificates import make_trial_certificates
from txtriage_base.errors import TxtriageError
from txtriage_base.installed import installed
from txtriage_base.users_file import editing_users, hash_password


@pytest.mark.emulated
def test_it_loads_and_runs_a_to_f_through_the_switch(family, tmp_path):
    sizes = ["--records", "500", "--operations", "1000", "--threads", "8", "--rounds", "1"]
    argv = [sys.executable, LAUNCHER.with_name("compare.py"), *sizes, "--json", tmp_path / "all"]
    subprocess.run(argv, check=True, timeout=900)
    result = json.loads((tmp_path / "all").read_text())
    assert list(result["workloads"]) == ["load", *"abcdef"]
    assert all(list(one["servers"]) == ["netsilo", family] for one in result["workloads"].values())
    assert result["triaged"]["transactions"] > 5500
    assert result["triaged"]["batches"] > 0


def test_long_records_are_verified_and_a_wrong_byte_or_a_lost_record_fails_the_run(serve):
    host = serve({"name": "kv"}).host
    properties = {"txtriage.host": host, "recordcount": 2, "fieldlength": 6000}
    properties |= {"requestdistribution": "sequential"}
    drive([], ["load"], 2, properties)
    drive([], ["run", "f"], 20, properties)
    with txtriage.connect(host) as client:
        first, second = client.procedures.scan(start="", limit=2).rows
        client.procedures.put(first.key, first.value[:-1] + b"!")
        client.procedures.delete(second.key)
    with pytest.raises(TxtriageError) as failed:
        drive([], ["run", "c"], 2, properties)
    assert "1 of VERIFY ended with Return=UNEXPECTED_STATE" in str(failed.value)
    assert "1 of READ ended with Return=NOT_FOUND" in str(failed.value)


def test_it_seals_with_a_password_as_it_was_saved(serve, tmp_path):
    trial, file = make_trial_certificates(tmp_path, ["db.example"], []), tmp_path / "password"
    with editing_users(tmp_path / "users") as users:
        users["bob"] = {"password": hash_password("grün".encode(), log_n=4), "procedures": ["*"]}
    flags = ("--tls-certificate", trial.server.certificate, "--tls-key", trial.server.key)
    server = serve({"name": "kv"}, *flags, "--users", tmp_path / "users")
    file.write_bytes("grün\r\n".encode("utf-8-sig"))
    given = {"host": server.host, "ca": trial.ca, "server_name": "db.example", "user": "bob"}
    properties = {
        f"txtriage.{name}": one for name, one in (given | {"password_file": file}).items()
    }
    drive([], ["load"], 2, properties | {"recordcount": 2})
    assert management.call(server.socket, "sealing")["granted"] > 0


def test_both_bindings_scan_the_same_records(family):
    """YCSB verifies no scan. These rows fill several of NetSilo's pages."""
    script = [f"insert k{n} id={n} other=old padding={'x' * 50_000}" for n in (5, 3, 1, 7, 2, 6, 4)]
    script += ["delete k4", "update k3 other=new", "scan k2 4 id other", "quit"]
    with on_loopback(family) as servers:
        for properties in (server.properties for server in servers):
            flags = [word for name in properties for word in ("-p", f"{name}={properties[name]}")]
            argv = ["env", f"JAVA_OPTS={JAVA_OPTS}", LAUNCHER, "shell", *flags]
            said = subprocess.check_output(argv, input="\n".join(script), text=True, timeout=120)
            assert re.findall(r"\bid=(\d)", said) == list("2356")
            assert re.findall(r"\bother=(\w+)", said) == ["old", "new", "old", "old"]
            assert "padding" not in said


def test_a_scan_merges_the_records_of_several_servers(tmp_path):
    hosts = [f"127.{random.randint(1, 254)}.{random.randint(1, 254)}.{n}" for n in (1, 2)]
    script = [f"insert k{n} id={n}" for n in range(9)] + ["scan k2 5 id", "quit"]
    with ExitStack() as cleanup:
        for host in hosts:
            argv = [installed("bin/netsilo"), "--workload", '{"name": "kv", "partitions": 2}']
            argv += ["--servers", ",".join(hosts), "--listen", host]
            server = subprocess.Popen([*argv, "--management", tmp_path / host])
            cleanup.enter_context(server)
            cleanup.callback(server.kill)
            wait_until_listening(server, tmp_path / host)
        argv = ["env", f"JAVA_OPTS={JAVA_OPTS}", LAUNCHER, "shell", "-p", f"txtriage.host={host}"]
        said = subprocess.check_output(argv, input="\n".join(script), text=True, timeout=120)
    assert re.findall(r"\bid=(\d)", said) == list("23456")


@pytest.mark.parametrize("words", [[], ["walk"], ["run"], ["run", "g"]])
def test_the_launcher_says_how_it_is_used(words):
    done = subprocess.run([LAUNCHER, *words], capture_output=True, text=True)
    assert done.returncode == 2 and re.match("ycsb: (use|a workload)", done.stderr)
