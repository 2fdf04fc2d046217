from datetime import timedelta

import pytest

from txtriage_base.errors import InputError
from txtriage_control import (
    Deployment,
    dump_deployment,
    dump_policy,
    load_deployment,
    load_policy,
    opened_deployment,
    plan,
)

from .stand_ins import TOFINO_LAB, announced

CLEAN = """\
switch:
  tick: 1ms
hosts:
  - name: server
    mac: "02:00:0a:00:00:ab"
  - name: h1
    ip: 10.0.0.7
    mac: "02:00:00:00:00:10"
server:
  cpus: [0, 1, 2]
workload:
  name: tpcc
policy:
  rss: "off"
  entry_bytes: 32
  rules:
    - type: [payment, new_order]
      priority: 1
"""

ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "lab.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "switch:\npolicy:\n  rules:\n"])
def test_an_empty_file_is_an_emulated_deployment(save, text):
    deployment = load_deployment(save(text))
    assert deployment == Deployment()
    assert [(host.name, host.kind, str(host.ip)) for host in deployment.client_hosts] == [
        ("h1", "socket", "10.0.0.2"),
        ("h2", "socket", "10.0.0.3"),
        ("load", "memory", "10.0.0.4"),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"# café\n{CLEAN}".encode("cp1252"),
        CLEAN.replace("  ", "\N{NO-BREAK SPACE} "),
        CLEAN.replace('"', ""),
        "%YAML 1.1\n---\n" + CLEAN.replace('"', ""),
        CLEAN.replace("0a:00:00:ab", "0A:00:00:AB"),
        CLEAN.replace("02:00:0a:00:00:ab", "0200.0a00.00ab"),
        CLEAN.replace('"02:00:00:00:00:10"', "020000000010"),
        CLEAN.replace("1ms", "1000us"),
        CLEAN.replace("1ms", "1000 µs"),
        CLEAN.replace("1ms", "0.001s"),
        CLEAN.replace('"off"', "false"),
        CLEAN.replace('"off"', "OFF"),
        CLEAN.replace("10.0.0.7", "10.0.0.7/24"),
        CLEAN.replace("[0, 1, 2]", "0-2"),
        CLEAN.replace("[0, 1, 2]", "0,1,2"),
        CLEAN.replace(": 32", ': "32"'),
        CLEAN.replace("[payment, new_order]", "payment, new_order"),
        CLEAN.replace("workload:\n  name: tpcc", "workload: tpcc"),
        CLEAN.replace("priority: 1", "<<: {priority: 1, type: other}"),
    ],
    ids=lambda _: "",
)
def test_a_file_means_the_same_however_it_is_saved(save, saved):
    expected = load_deployment(save(CLEAN))
    assert expected.switch.tick == timedelta(milliseconds=1)
    assert saved != CLEAN
    assert load_deployment(save(saved)) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("policy:", "polcy:", ":13: polcy: unknown key. Did you mean `policy`"),
        ("entry_bytes", "Entry-Bytes", ":15: .* Did you mean `entry_bytes`"),
        ("priority: 1", "prio: 1", r":18: policy.rules\[0\].prio: .* `priority`"),
        ('"off"', "semantik", ":14: policy.rss: .* Did you mean `semantic`"),
        ("1ms", "1", ":2: switch.tick: .* Give it a unit"),
        ("1ms", "5s", ":2: switch.tick: must be from"),
        ("priority: 1", "priority: 256", ":18: .* at most 255, not `256`"),
        ("priority: 1", "priority: true", ":18: .* expected a number"),
        ("priority: 1", "each: affinity", ":18: .* list the rule's affinities"),
        ("10.0.0.7", "10.0.0.1", r":7: hosts\[1\].ip: .* taken by `hosts\[0\].ip`"),
        ("10.0.0.7", "10.0.0.254", ":7: .* taken by `switch.ip`"),
        ("10.0.0.7", "10.0.0.256", ":7: .* expected an IPv4 address"),
        ("00:ab", "ab", ":5: .* not a MAC address"),
        ("name: server", "name: srv", ":9: server.host: there is no host `server`"),
        ("name: h1", "name: h1; reboot", r":6: hosts\[1\].name"),
        ("ip: 10.0.0.7", "ssh: h1", r":6: hosts\[1\].port: this key is required"),
        ("[0, 1, 2]", "0-999999999", ":10: server.cpus: .* at most"),
        ("[0, 1, 2]", "0-4000000000", ":10: server.cpus: .* 4,000,000,001 numbers. .* at most"),
        ("[0, 1, 2]", "3-1", ":10: server.cpus: `3-1` runs downwards"),
        ("tick: 1ms", "cpu: 0-3", ":2: switch.cpu: expected one whole number, not `0-3`"),
        ("1ms", "x" * 9000, r":2: switch.tick: `x{60}\.\.\.` is not a duration"),
        ("entry_bytes: 32", "rdma: full", ":15: policy.rdma: this needs `server.transport"),
        ("entry_bytes: 32", "rss: off", ":15: `rss` is already set on line 14"),
        ("switch:", "```yaml\nswitch:", ":1: ``` is Markdown"),
        ("  tick", "\ttick", ":2: YAML does not allow a tab"),
        ("[0, 1, 2]", "[0, 1, 2", ":11: not valid YAML: .* from line 10"),
        ("1ms", "!!python/name:os.system", ":2: cannot read"),
        ("1ms", r'"\ud800"', ":2: an escape here is not a character"),
        ("1ms", r'"\U99999999"', ":2: not valid YAML"),
        ("1ms", "\x07", ":2: remove the control character"),
        ("server:\n", "---\nserver:\n", ":9: not valid YAML"),
        (
            "server:\n",
            "clients: [{network: 10.1.0.0/16, port: 9, mac: 02000a0000ab}]\nserver:\n",
            r":9: clients\[0\].mac: .* is the host `server`, which is on port 1",
        ),
        (CLEAN, "just words", ":1: expected `key: value` lines"),
    ],
    ids=lambda value: value[:16],
)
def test_a_mistake_is_named_with_its_line(save, old, new, message):
    with pytest.raises(InputError, match=f"lab.yaml{message}"):
        load_deployment(save(CLEAN.replace(old, new, 1)))


def test_a_limit_of_the_target_is_named_with_its_line(save):
    with (
        pytest.raises(InputError, match=r"lab.yaml:19: .* The largest legal batch is 64"),
        opened_deployment(save(CLEAN + "      batch_size: 70\n")) as deployment,
    ):
        plan(deployment, announced())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("#" * (128 << 10) + "\n", "larger than the limit of 128 KiB"),
        ("a: " + "[" * 100_000, "nested more than 16 deep"),
        ("a: &a [*a]", "nested more than 16 deep"),
        (ALIAS_BOMB, "more than 100,000 values"),
        ("policy:\n  rules:\n" + "  - partition: 0-65535\n" * 9, ":10: more than 500,000 items"),
        ("a: &a 0-65535\nb: [" + "*a," * 1000 + "]", "more than 500,000 items"),
        (f"a: &a '{',' * 10_000}'\nb: [{'*a,' * 60}]", "more than 500,000 items"),
        (f"a: &a {'x' * 60_000}\nb: [{'*a,' * 100}]", "more than 1,000,000 characters"),
        (f"a: &a {{? {'x' * 60_000}: 1}}\nb: [{'*a,' * 100}]", "more than 1,000,000 characters"),
        ("server: {mtu: 0x" + "f" * 10_000 + "}", r"cannot read `0xf{58}\.\.\.`"),
        (bytes(range(256)), "not a text file"),
    ],
    ids=[
        "size",
        "nesting",
        "cycle",
        "aliases",
        "ranges",
        "aliased ranges",
        "commas",
        "strings",
        "keys",
        "digits",
        "binary",
    ],
)
def test_a_file_past_a_limit_is_refused(save, content, message):
    with pytest.raises(InputError, match=message):
        load_deployment(save(content))


@pytest.mark.parametrize(
    "rules", [[{"queue": "direct"}] * 300, [{"queue": "direct"}, {"affinity": "0-255"}]]
)
def test_rules_that_stand_for_billions_of_cases_are_refused_unexpanded(rules):
    with pytest.raises(InputError, match=r"policy\.rules: too many combinations"):
        plan(Deployment(policy={"rules": rules}), announced(partitions=60_000))


def test_a_file_of_many_rules_is_still_within_the_limits_when_it_is_passed_on(save):
    deployment = Deployment(policy={"rules": [{"partition": n} for n in range(1500)]})
    assert load_deployment(save(dump_deployment(deployment))) == deployment


def test_paths_are_relative_to_the_file(save, tmp_path):
    (tmp_path / "mine.properties").touch()
    deployment = load_deployment(save("switch: {program: out}\nworkload: mine.properties"))
    assert deployment.switch.program == tmp_path / "out"
    assert deployment.workload.name == str(tmp_path / "mine.properties")


@pytest.mark.parametrize("written", ["libmine.so", "./libmine.so"])
def test_a_workloads_library_is_relative_to_the_file(save, tmp_path, written):
    (tmp_path / "libmine.so").touch()
    deployment = load_deployment(save(f"workload: {{name: mine, library: {written}}}"))
    assert deployment.workload.options == {"library": str(tmp_path / "libmine.so")}


def test_what_is_dumped_loads_as_the_same(save):
    for deployment in (load_deployment(save(CLEAN)), Deployment.of(TOFINO_LAB)):
        assert load_deployment(save(dump_deployment(deployment))) == deployment
    policy = load_policy(save(CLEAN)).but(rdma="stage", rules=[{"partition": "7, 3-50000, 1"}])
    assert load_policy(save(dump_policy(policy))) == policy


@pytest.mark.parametrize("ip", ["224.0.0.1", "0.0.0.0", "255.255.255.255"])
@pytest.mark.parametrize("text", ["switch: {ip: %s}", "hosts: [{name: server, ip: %s}]"])
def test_an_address_must_be_that_of_one_interface(save, text, ip):
    with pytest.raises(InputError, match=r":1: .*\.ip: .* not the address of one interface"):
        load_deployment(save(text % ip))


def test_a_data_directory_is_not_made_under_a_literal_tilde(save):
    with pytest.raises(InputError, match=r":2: server.data_dir: .* in full"):
        load_deployment(save("server:\n  data_dir: ~/db"))


def test_a_workloads_whole_number_is_the_same_in_quotes(save):
    quoted = load_deployment(save('workload: {name: tpcc, warehouses: "2"}'))
    assert quoted.model_dump()["workload"] == {"name": "tpcc", "warehouses": 2}


def test_a_kind_without_a_value_is_no_kind():
    hosts = [host | {"kind": None} for host in TOFINO_LAB["hosts"]]
    assert Deployment.of(TOFINO_LAB | {"hosts": hosts}) == Deployment.of(TOFINO_LAB)


@pytest.mark.parametrize("key", ["delay", "loss", "bandwidth"])
def test_a_links_bad_value_is_quoted_on_one_short_line(save, key):
    value = "long\\n" * 1000
    with pytest.raises(InputError, match=r"`long long .{50}\.\.\.` is not a"):
        load_deployment(save(f'hosts: [{{name: server, link: {{{key}: "{value}"}}}}]'))
