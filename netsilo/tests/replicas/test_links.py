"""Real replicas, with a real etcd, and TLS on every link."""

import shutil
import struct
import subprocess

import pytest
from replica_set import ReplicaSet, needs_etcd

import txtriage
from rig.waiting import wait_for
from txtriage_base.certificates import make_trial_certificates
from txtriage_base.installed import installed


def files(whose, ca, identity):
    flags = {"ca": ca, "certificate": identity.certificate, "private-key": identity.key}
    return [word for name, path in flags.items() for word in (f"--{whose}-{name}", path)]


class SecuredSet(ReplicaSet):
    def __init__(self, directory):
        super().__init__(directory)
        self.trial = make_trial_certificates(directory / "tls", [*self.ips, self.etcd_ip])

    def start_secured(self, ip, *, to_members=None, to_etcd=None):
        ca, own = self.trial.ca, self.trial.server
        flags = [*files("replica", ca, to_members or own), *files("etcd", ca, to_etcd or own)]
        self.start(ip, *flags, before=f"https://{self.network}.8:7421,")  # Nobody is there.


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with SecuredSet(tmp_path_factory.mktemp("set")) as copies:
        own = copies.trial.server
        copies.start_etcd(
            *(f"--cert-file={own.certificate}", f"--key-file={own.key}"),
            *("--client-cert-auth", f"--trusted-ca-file={copies.trial.ca}"),
        )
        for ip in copies.ips:
            copies.start_secured(ip)
        yield copies


def post(client, number):
    """Returns how often it has run, and how many posts its account has."""
    return struct.unpack("<II8x", client.call("post", struct.pack("<QIi", number, number >> 8, 1)))


@needs_etcd
def test_a_client_outlives_its_primary_which_then_returns(secured):
    primary = secured.primary_of(*secured.ips)
    with txtriage.connect(primary) as client:
        assert post(client, 1) == (1, 1)
        secured.kill(primary)
        assert post(client, 2) == (1, 2)
    secured.start_secured(primary)
    assert secured.primary_of(*secured.ips) != primary


@needs_etcd
def test_switchover_moves_the_primary_to_the_copy_that_is_named(secured, cli):
    primary = secured.primary_of(*secured.ips)
    successor = max(set(secured.ips) - {primary})
    refused = cli("switchover --management", secured.socket(successor))
    assert refused.returncode == 2 and f"Ask {primary}" in refused.stderr
    refused = cli("switchover --management", secured.socket(primary), primary)
    assert refused.returncode == 2 and "is the primary already" in refused.stderr
    with txtriage.connect(primary) as client:
        assert post(client, 256) == (1, 1)
        done = cli("switchover --management", secured.socket(primary), successor)
        assert f"now {successor}" in done.stdout, done.stderr
        assert post(client, 257) == (1, 2)
    assert secured.primary_of(*secured.ips) == successor


@needs_etcd
def test_a_copy_is_kept_out_until_its_certificate_is_signed_and_names_it(secured, tmp_path):
    primary = secured.primary_of(*secured.ips)
    outsider, backup = set(secured.ips) - {primary}
    foreign = make_trial_certificates(tmp_path, secured.ips).server
    secured.kill(outsider)
    secured.start_secured(outsider, to_members=foreign)
    wait_for(lambda: f"No link with {outsider}: its certificate is not" in secured.log(primary))

    def replace_with(identity):
        shutil.copy(identity.key, foreign.key)
        shutil.copy(identity.certificate, foreign.certificate)

    assert secured.primary_of(primary, backup)
    replace_with(secured.trial.client())
    wait_for(lambda: "does not name that address" in secured.log(primary))
    assert secured.state(outsider)["role"] != "backup"

    replace_with(secured.trial.server)
    assert secured.primary_of(*secured.ips)


@needs_etcd
def test_a_copy_that_etcd_does_not_trust_says_so(secured, tmp_path):
    backup = min(set(secured.ips) - {secured.primary_of(*secured.ips)})
    secured.kill(backup)
    logged = len(secured.log(backup))
    secured.start_secured(backup, to_etcd=make_trial_certificates(tmp_path).client())
    wait_for(lambda: "etcd does not answer" in secured.log(backup)[logged:])
    assert not secured.state(backup)["store_reachable"]
    secured.kill(backup)
    secured.start_secured(backup)


SET = "--replicas 127.0.0.1,127.0.0.2"
ETCD = "--etcd http://127.0.0.1:1"
SEALS = "--tls-certificate /dev/null --tls-key /dev/null"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (SET, "--replicas needs --etcd"),
        (ETCD, "--etcd needs --replicas"),
        (f"--replicas 127.0.0.2,127.0.0.3 {ETCD}", "own address, 127.0.0.1"),
        (f"{SET} --etcd 127.0.0.1:1", "must begin with http"),
        (f"{SET} --etcd http://me:secret@127.0.0.1:1", "takes no password"),
        (f"{SET} {ETCD} --min-in-sync 3", "at most the number of members"),
        (f"{SET} {ETCD} --etcd-ca /dev/null", "https:// to use the TLS files"),
        (f"{SET} {ETCD} --replica-ca /dev/null", "go together"),
        (f"{SET} {ETCD} {SEALS}", "needs --replica-ca"),
        (f"{SET} {ETCD} {SEALS} --sealing optional", "needs --replica-ca"),
        (f"{SET} {ETCD} --replica-ca /no/such.pem", "/no/such.pem: No such file"),
    ],
)
def test_bad_flags_get_one_line(flags, complaint):
    argv = [installed("bin/netsilo"), "--workload", '{"name": "ledger"}', *flags.split()]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and complaint in done.stderr and done.stderr.count("\n") == 1
    assert "secret" not in done.stderr
