"""What the emulation needs of this machine: a few tools, and root."""

import os
import shutil
import subprocess
import sys

from txtriage_base.errors import TxtriageError

# Each tool, and the Debian package that has it.
TOOLS = {
    "mnexec": "mininet",
    "ifconfig": "net-tools",
    "ip": "iproute2",
    "tc": "iproute2",
    "ethtool": "ethtool",
    "unshare": "util-linux",
    "setpriv": "util-linux",
    "taskset": "util-linux",
}


def root_path() -> str:
    """An ordinary user's PATH may lack the sbin directories."""
    return os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def require_tools() -> None:
    missing = [tool for tool in TOOLS if not shutil.which(tool, path=root_path())]
    if missing:
        packages = " ".join(sorted({TOOLS[tool] for tool in missing}))
        raise TxtriageError(
            f"The emulated network needs {', '.join(missing)}. "
            f"Run `sudo apt-get install --no-install-recommends {packages}`."
        )


def has_root() -> bool:
    """Whether root can be had without a question."""
    if os.geteuid() == 0:
        return True
    probe = ["sudo", "--non-interactive", "true"]
    return bool(shutil.which("sudo")) and subprocess.run(probe, capture_output=True).returncode == 0


def obtain_root() -> list[str]:
    """Return the prefix that runs a command as root. sudo remembers a password, so it asks once."""
    if os.geteuid() == 0:
        return []
    if not shutil.which("sudo"):
        raise TxtriageError("The emulated network needs root. Install sudo, or run this as root.")
    if not has_root() and subprocess.run(["sudo", "--validate"]).returncode != 0:
        raise TxtriageError(
            "The emulated network needs root, and sudo refused. "
            "Run `sudo -v` in this terminal first, or run this as root."
        )
    return ["sudo", "--non-interactive"]


def announce_root() -> None:
    """Say why root is needed and ask for it, before a progress display takes the terminal."""
    require_tools()
    if os.geteuid() != 0:
        print(
            "Using sudo to make the emulated network. Everything in it runs as you.",
            file=sys.stderr,
        )
    obtain_root()
