"""The default memory limit follows the control group, here one that is only files."""

import os

import pytest

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="a mount namespace needs root")

SMALL, LARGE = 16 << 20, 1 << 40
UNIT = "system.slice/db.service"
IN_GROUPS = 'mount --bind "$0/own" /proc/$$/cgroup && mount --bind "$0" /sys/fs/cgroup && exec "$@"'


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        (f"0::/{UNIT}", {f"{UNIT}/memory.max": SMALL, "system.slice/memory.max": LARGE}),
        (f"0::/{UNIT}", {f"{UNIT}/memory.max": "max", "system.slice/memory.max": SMALL}),
        (f"0::/{UNIT}", {f"{UNIT}/memory.max": LARGE, f"{UNIT}/memory.high": SMALL}),
        ("0::/", {"memory.max": SMALL}),
        (f"5:cpu:/\n4:memory:/{UNIT}\n0::/", {f"memory/{UNIT}/memory.limit_in_bytes": SMALL}),
        ("4:memory:/docker/1f2e", {"memory/memory.limit_in_bytes": SMALL}),
    ],
    ids=["unit", "slice", "throttled", "container", "version 1", "container of version 1"],
)
def test_a_database_gets_three_quarters_of_its_control_groups_memory(rig, tmp_path, own, limits):
    for name, text in {"own": own, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    rig.wrapper = ["unshare", "--mount", "sh", "-c", IN_GROUPS, tmp_path]
    server = rig.launch("--workload", '{"name": "ycsb", "records": 1000000}')
    assert "12 MiB" in server.communicate(timeout=20)[1]
    assert server.returncode == 2
