"""`txtriage bench` as a user types it, with all of its emulation on the Soft-RoCE machine."""

import json

from txtriage_testbed.programs import Program

RUNGS = ("rdma", "rdma-batch", "rdma-reorder", "rdma-server-reorder")
PATIENCE_SECONDS = 900
# The rig has the default subnet.
DEPLOYMENT = {
    "switch": {"ip": "10.74.24.254"},
    "hosts": [
        {"name": "server", "ip": "10.74.24.1"},
        {"name": "load", "ip": "10.74.24.2", "kind": "memory"},
    ],
}


def test_the_rdma_rungs_complete_and_leave_no_device_behind(rig):
    node = rig.testbed.server_node
    devices, output = node.run("rdma", "link"), str(node.directory / "bench.json")
    argv = [
        *("env", f"TMPDIR={node.directory}", node.python, "-Bm", "txtriage_cli", "bench", "ycsb-a"),
        *("--deployment", node.write("bench.yaml", json.dumps(DEPLOYMENT)), "--records", "1000"),
        *("--rungs", ",".join(RUNGS), "--seconds", "0.8", "--in-flight", "128", "--json", output),
    ]
    rig.testbed.launch(Program("bench", node, argv, ends=True))
    rig.testbed.join("bench", PATIENCE_SECONDS)

    result = json.loads(node.run("cat", output))
    assert (result["consistent"], result["setup"]["transport"]) == (True, "rdma")
    for name in RUNGS:
        rung = result["rungs"][name]
        assert rung["policy"]["rdma"] == "full"
        assert rung["completed"] > 0
        # Updates are too long for a queue, so a batching rung has to WRITE them.
        assert bool(rung["ways"].get("staged")) == (rung["policy"]["batching"] != "off")
    assert node.run("rdma", "link") == devices
