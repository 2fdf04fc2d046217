import re
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from txtriage_control import (
    Announcement,
    Deployment,
    Rule,
    SettingError,
    TransactionType,
    table_contents,
)
from txtriage_control.limits import EMBEDDED, TOFINO, TOFINO2
from txtriage_control.model.announcement import QueuePair, Worker
from txtriage_control.tables import addresses
from txtriage_control.tables.changes import changes
from txtriage_control.tables.contents import with_retired_queues
from txtriage_control.tables.entries import Key

from .stand_ins import TOFINO_LAB, TYPES, announced, apply_step, client, planned

P4SRC = Path(__file__).parents[2] / "p4src"
RDMA = {"transport": "rdma"}


def some(values):
    return st.lists(st.sampled_from(values), max_size=2)


def is_valid(rule):
    try:
        Rule.of(rule)
    except SettingError:
        return False
    return True


RULES = st.lists(
    st.fixed_dictionaries(
        {
            "partition": some([0, 1]),
            "type": some([kind.name for kind in TYPES]),
            "affinity": some([0, 1, 2]),
            "queue": st.sampled_from(["a", "b", "default", "direct"]),
            "worker": st.sampled_from(["client", "affinity", 1]),
            "priority": st.integers(0, 2),
        }
    ).filter(is_valid),
    max_size=4,
)


def look_up(contents, **request):
    """What the `batches` table does. Two matches of one priority would be a race."""
    hits = [
        (key.priority, action.parameters)
        for key, action in contents.items()
        if key.table == "batches" and all(request[name] == value for name, value in key.fields)
    ]
    assert len({priority for priority, _ in hits}) == len(hits)
    return max(hits, key=lambda hit: hit[0])[1] if hits else None


def first_match(rules, **request):
    matching = (r for r in rules if all(not r[k] or v in r[k] for k, v in request.items()))
    return next(matching, {"queue": "default", "priority": 0, "worker": "client"})


@given(RULES)
@settings(max_examples=60, deadline=None, derandomize=True)
def test_the_tables_send_every_request_where_its_first_matching_rule_says(rules):
    server = announced(workers=3, partitions=2)
    plan = planned(server, policy={"rules": rules})
    contents = table_contents(plan)
    for partition, number, affinity in product(range(2), range(3), range(4)):
        rule = first_match(rules, partition=partition, type=TYPES[number].name, affinity=affinity)
        owners = server.partitions[partition]
        for chosen in owners:
            hit = look_up(
                contents, partition=partition, type=number, affinity=affinity, worker=chosen
            )
            if rule["queue"] == "direct":
                assert hit is None
                continue
            turn = {"client": owners.index(chosen), "affinity": affinity, 1: 1}[rule["worker"]]
            worker = owners[turn % len(owners)]
            queue = plan.queues[hit["queue"]]
            assert (queue.worker, queue.name) == (worker, rule["queue"])
            assert hit["priority"] == rule["priority"]
            assert TYPES[number].name in queue.types


@given(RULES, RULES)
@settings(max_examples=30, deadline=None, derandomize=True)
def test_after_every_step_of_a_change_each_queue_in_use_is_configured_and_ticked(old, new):
    contents, wanted = (table_contents(planned(policy={"rules": rules})) for rules in (old, new))
    draining = with_retired_queues(Deployment(), wanted, contents)
    for step in changes(contents, draining) + changes(draining, wanted):
        apply_step(contents, step)
        for key, action in contents.items():
            if key.table == "batches":
                assert Key.of("queues", queue=action.parameters["queue"]) in contents
                assert (
                    action.parameters["queue"] <= contents[addresses.KEY].parameters["last_queue"]
                )
    assert contents == wanted


def test_a_queues_entries_are_as_long_as_the_longest_of_its_types_needs():
    rules = [{"type": "stock_level", "queue": "a"}, {"type": "Payment", "queue": "b"}]
    plan = planned(announced(1, 1), policy={"rules": rules})
    assert {q.name: q.entry_bytes for q in plan.queues} == {"a": 12, "b": 32, "default": 128}
    assert plan.notes == ()


def test_rdma_stages_arguments_so_that_queues_hold_only_descriptors():
    pair = QueuePair(
        queue_pair=17, remote_key=9, ring_address=1 << 40, ring_slots=256, path_mtu=512
    )
    server = replace(announced(), workers=(Worker(0, pair), Worker(1)))
    staged = planned(server, server=RDMA, policy={"rdma": "stage"})
    assert {(q.entry_bytes, q.batch_size) for q in staged.queues} == {(12, 32)}
    (convert,) = (a for key, a in table_contents(staged).items() if key.table == "queuePairs")
    assert (convert.parameters["ring_mask"], convert.parameters["sends"]) == (255, 0)


@pytest.mark.parametrize(
    ("sections", "entry_bytes", "largest", "bound"),
    [
        ({}, 128, 32, "the embedded switch"),
        ({"server": {"mtu": 1500}}, 128, 11, "MTU of 1500"),
        ({"switch": {"target": "bmv2"}}, 128, 4, "BMv2"),
        ({"switch": {"target": "bmv2"}}, 32, 16, "BMv2"),
        ({"switch": {"target": "bmv2"}}, 12, 32, "BMv2"),
        ({"switch": {"limits": "tofino"}}, 12, TOFINO.batch_sizes[0], "limits of Tofino 1"),
        (TOFINO_LAB, 32, TOFINO.batch_sizes[1], "Tofino 1"),
        ({"server": RDMA | {"mtu": 1500}, "policy": {"rdma": "full"}}, 128, 7, "path MTU of 1024"),
    ],
)
def test_the_largest_legal_batch_is_the_default_and_one_more_is_refused(
    sections, entry_bytes, largest, bound
):
    def with_policy(**policy):
        policy |= sections.get("policy", {}) | {"entry_bytes": entry_bytes}
        return planned(**sections | {"policy": policy})

    assert with_policy().queues[0].batch_size == largest
    assert with_policy(batch_size=largest).queues[0].batch_size == largest
    with pytest.raises(SettingError, match=f"{bound}. The largest legal batch is {largest}"):
        with_policy(batch_size=largest + 1)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"policy": {"rules": [{"type": "paymnet"}]}}, "Did you mean `payment`"),
        ({"policy": {"rules": [{"partition": "0-2"}]}}, "no partition 2"),
        (
            {"policy": {"rules": [{"type": 0, "batch_size": 4}, {"batch_size": 8}]}},
            r"rules\[1\].batch_size: an earlier rule",
        ),
        ({"switch": {"limits": "tofino"}, "policy": {"entry_bytes": 128}}, "at most 32 bytes"),
        ({"partitions": [0, 2]}, "no worker 2"),
        ({"partitions": [0]}, "the server has 2"),
        ({"hosts": ["server", {"name": "h", "port": 510}]}, "the loop port"),
        ({"hosts": ["server", {"name": "h", "port": 254}]}, "ticker_port"),
    ],
)
def test_what_the_switch_could_not_hold_is_refused(sections, message):
    with pytest.raises(SettingError, match=message):
        planned(**sections)


def test_a_tofinos_internal_port_is_refused_naming_ports_that_work():
    hosts = [*TOFINO_LAB["hosts"][:2], TOFINO_LAB["hosts"][2] | {"port": 68}]
    with pytest.raises(SettingError, match=r"hosts\[2\].port: 68 .* Use 2/1 or 17/0 or .* 0-63"):
        planned(**TOFINO_LAB | {"hosts": hosts})


@pytest.mark.parametrize(
    ("port", "message"),
    [
        ({"name": "1/2", "speed": "25G"}, "1/2 and 1/0 both need lane 2"),
        ({"name": "5/1", "speed": "50G"}, "takes 2 lanes at 50G, so it must begin at a multiple"),
        ({"name": "5/0", "speed": "400G"}, "end within the cage's 4"),
    ],
)
def test_a_breakout_that_the_cage_cannot_hold_is_refused(port, message):
    switch = TOFINO_LAB["switch"] | {
        "ports": [*TOFINO_LAB["switch"]["ports"], port | {"number": 9}]
    }
    with pytest.raises(SettingError, match=rf"switch.ports\[4\]: .*{message}"):
        planned(**TOFINO_LAB | {"switch": switch})


def test_what_a_narrow_target_cannot_do_is_noted():
    rules = [{"type": "payment", "priority": 1}, {"type": "payment", "queue": "never"}]
    assert [queue.sorted for queue in planned(policy={"rules": rules}).queues] == [True, True]
    too_long, unsorted, shadowed = planned(
        switch={"limits": "tofino"}, policy={"rules": rules}
    ).notes
    assert "new_order go direct" in too_long
    assert "Priorities have no effect" in unsorted
    assert "rules[1] has no effect" in shadowed


def test_queues_are_dense_up_to_the_limit_and_lengthen_the_tick():
    def with_partitions(count, target="embedded"):
        server = Announcement.expected([0], count, [TransactionType("only", 4)])
        return planned(server, switch={"target": target}, policy={"rules": [{"each": "partition"}]})

    full = with_partitions(2048)
    assert sorted(route.queue for route in full.routes) == list(range(2048))
    assert table_contents(full)[addresses.KEY].parameters["last_queue"] == 2047
    assert timedelta(milliseconds=1) == with_partitions(2).tick < full.tick
    assert with_partitions(2, "bmv2").tick >= timedelta(milliseconds=10)
    with pytest.raises(SettingError, match="holds 2048 queues"):
        with_partitions(2049)


def test_the_files_partitions_replace_the_servers():
    plan = planned(partitions=[1, 0])
    assert [plan.queues[route.queue].worker for route in plan.routes] == [1, 0]


def test_a_client_is_reached_through_its_host_or_the_narrowest_network_or_not_at_all():
    networks = [
        {"network": "10.1.0.0/16", "port": 8, "mac": "02:00:00:00:00:08"},
        {"network": "10.1.2.0/24", "port": 9, "mac": "02:00:00:00:00:09"},
    ]
    addresses = ["10.0.0.3", "10.1.0.7", "10.1.2.7", "10.9.9.9", "10.0.0.1"]
    clients = [client(number, ip=ip) for number, ip in enumerate(addresses)]
    contents = table_contents(planned(clients=networks), clients)
    assert {
        key.field("connection"): action.parameters["port"]
        for key, action in contents.items()
        if key.table == "clientAddr"
    } == {0: 3, 1: 8, 2: 9}


def test_clients_beyond_the_tables_size_stay_direct():
    contents = table_contents(planned(), map(client, range(EMBEDDED.clients + 1)))
    assert sum(key.table == "clientPorts" for key in contents) == EMBEDDED.clients


@pytest.mark.parametrize(("program", "limits"), [("v1model", EMBEDDED), ("tna", TOFINO)])
def test_the_limits_are_those_of_the_p4(program, limits):
    constants = dict(re.findall(r"MAX_(\w+) = (\d+);", (P4SRC / program / "limits.p4").read_text()))
    for name in ("queues", "clients", "rules", "workers"):
        assert getattr(limits, name) == int(constants[name.upper()])


def test_a_tofinos_batches_are_one_more_than_its_words_hold():
    words = re.findall(r"#define WORDS (\d+)", (P4SRC / "tna/limits.p4").read_text())
    for count, limits in zip(map(int, words), (TOFINO, TOFINO2), strict=True):
        assert limits.batch_sizes == (4 * count // 12 + 1, 4 * count // 32 + 1)
