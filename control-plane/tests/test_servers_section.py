"""Deployments with several servers, replicas and TLS."""

from pathlib import Path

import pytest

from txtriage_base.errors import InputError
from txtriage_control import Deployment, SettingError, dump_deployment, load_deployment

EVERYTHING = """\
server: {cpus: [0, 1], data_dir: /db}
servers:
  - a
  - {host: b, cpus: 1, partitions: 0-1, max_connections: 100}
  - {host: c, replicas: [c2, {host: c3, cpus: [2, 3], data_dir: /other}]}
etcd: {endpoints: "https://10.0.0.9:2379", ca: ca.pem}
security:
  certificate: server.pem
  key: server.key
  required: true
  replicas: {ca: peers.pem, certificate: peer.pem, key: peer.key}
switch: {tls: {ca: ca.pem}}
"""


def loaded(folder: Path, text: str) -> Deployment:
    (folder / "lab.yaml").write_text(text)
    return load_deployment(folder / "lab.yaml")


def test_servers_get_disjoint_workers_connections_and_directories(tmp_path):
    deployment = loaded(tmp_path, EVERYTHING)
    assert [(s.workers, s.connections, s.min_in_sync) for s in deployment.shards] == [
        (range(2), range(8192), 1),
        (range(2, 3), range(8192, 8292), 1),
        (range(3, 5), range(8292, 16484), 2),
    ]
    assert [(m.name, str(m.ip), str(m.settings.data_dir)) for m in deployment.members] == [
        ("server", "10.0.0.1", "/db/a"),
        ("server-b", "10.0.0.2", "/db/b"),
        ("server-c", "10.0.0.3", "/db/c"),
        ("server-c2", "10.0.0.4", "/db/c2"),
        ("server-c3", "10.0.0.5", "/other"),
    ]
    assert [host.name for host in deployment.client_hosts] == ["h1", "h2", "load"]
    assert deployment.shares(7) == ((2, 3), (0, 1), (4, 5, 6))
    assert loaded(tmp_path, dump_deployment(deployment)) == deployment


def test_one_server_is_one_shard_with_its_own_settings():
    deployment = Deployment.of({"server": {"data_dir": "/db"}})
    assert [member.settings for member in deployment.members] == [deployment.server]
    assert deployment.shares(3) == ((0, 1, 2),)


def test_changing_the_shared_settings_changes_every_server():
    several = Deployment.of({"servers": ["a", "b"]})
    changed = several.but(server=several.server.but(cpus=[0, 1, 2]))
    assert [shard.workers for shard in changed.shards] == [range(3), range(3, 6)]


def test_etcd_is_started_only_for_replicas_without_endpoints():
    replicated = Deployment.of({"server": {"replicas": "b, c"}})
    assert replicated.etcd_host.name == "h1"
    assert replicated.but(etcd={"endpoints": "http://10.0.0.9:2379"}).etcd_host is None
    assert Deployment().etcd_host is None


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("servers:\n- a\n- a", r"3: servers\[1\].host: `a` is already taken"),
        ("hosts: [a]\nservers:\n- a\n- b", r"4: servers\[1\].host: there is no host `b`"),
        ("servers:\n- host: a\n  mtu: 1500", "3: .*Set it under `server`"),
        ("servers:\n- {host: a, partitions: 1}\n- {host: b, partitions: 0-1}", "3: .*partition 1"),
        ("server: {max_connections: 40000}\nservers: [a, b]", "2: .*80,000 connections"),
        ("server: {cpus: 0-199}\nservers: [a, b]", "2: .*400 workers"),
        ("server:\n  replicas: b\n  min_in_sync: 3", "3: .*are only 2"),
        ("server:\n  replicas: b\n  hot_reads: true", "3: .*stale"),
        ("server:\n  replicas:\n  - {host: b, cpus: 0-1}", "3: .*as many workers"),
        ("server: {replicas: c}\nservers: [a, b]", "1: .*give each of them its own"),
        ("security:\n  required: true", "2: .*needs `security.certificate`"),
        ("security: {certificate: a, key: b, users: c, required: no}", "1: .*with `users`"),
        ("security:\n  certificate: a.pem", "2: .*needs `key`"),
        (
            "server: {replicas: b}\nsecurity:\n  certificate: a.pem\n  key: a.key",
            "3: .*needs `security.replicas`",
        ),
        ("etcd:\n  endpoints: 10.0.0.9", "2: .*a URL like"),
        ("etcd:\n  host: load", "2: .*no host `load` can run it"),
        ("valkey: emulated\nserver: {replicas: b}", "2: .*keeps its own copies"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, complaint):
    with pytest.raises(InputError, match=f"lab.yaml:{complaint}"):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("servers", "complaint"),
    [
        (["a", "b", "c"], "3 servers cannot share 2"),
        ([{"host": "a", "partitions": 2}, "b"], "no partition 2"),
        ([{"host": "a", "partitions": 0}], "no server has partition 1"),
    ],
)
def test_every_partition_needs_one_server_and_every_server_a_partition(servers, complaint):
    with pytest.raises(SettingError, match=complaint):
        Deployment.of({"servers": servers}).shares(2)


@pytest.mark.parametrize(
    ("more", "plain", "summary"),
    [
        ("", False, "sealed, open to anybody"),
        (", ca: /ca.pem", False, "sealed, for certificates of /ca.pem"),
        (", users: /users", False, "sealed, for the users of /users"),
        (", ca: /ca.pem, required: false", True, "sealed or plain, open to anybody"),
    ],
)
def test_a_certificate_shuts_out_plain_clients_unless_the_file_says_otherwise(
    tmp_path, more, plain, summary
):
    security = loaded(tmp_path, f"security: {{certificate: a.pem, key: a.key{more}}}").security
    assert (security.takes_plain, security.summary) == (plain, summary)
