"""`make test-rdma`: NetSilo on the kernel's RoCE stack, behind the embedded switch.

These tests fail, and never skip, where neither this machine nor a guest can provide one.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from roce_rig import rig_in


def pytest_addoption(parser):
    parser.addoption("--guest", action="store_true", help="use QEMU even if Soft-RoCE is here")
    parser.addoption("--kernel-package", type=Path, help="a Debian linux-image .deb for the guest")


@pytest.fixture(scope="session")
def running_rig(request):
    package = request.config.getoption("--kernel-package")
    force_guest = request.config.getoption("--guest") or package is not None
    cache = request.config.rootpath / "build" / "guest"
    with (
        TemporaryDirectory(prefix="txtriage-") as directory,
        rig_in(Path(directory), cache, package, force_guest=force_guest) as rig,
    ):
        terminal = request.config.pluginmanager.get_plugin("terminalreporter")
        with request.config.pluginmanager.get_plugin(
            "capturemanager"
        ).global_and_fixture_disabled():
            terminal.write_line(f"\nSoft-RoCE of {rig.stack}")
        yield rig


@pytest.fixture
def rig(running_rig):
    """pytest shows the logs if the test fails."""
    running_rig.faults()
    yield running_rig
    for name in sorted(running_rig.testbed.programs.keys() - {"socat-inside"}):
        print(f"--- {name}\n{running_rig.testbed.log(name)}")
