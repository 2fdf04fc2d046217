"""Whether the Python packages under txtriage still load, and if not, which one is to blame."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata

from packaging.requirements import Requirement

from txtriage_base.errors import TxtriageError

# What is imported late, or only by the processes of a deployment.
LATE_MODULES = (
    "txtriage_control.drivers.p4runtime.driver",
    "txtriage_control.service.running",
    "txtriage_experiments.report",
    "txtriage_fastswitch.p4runtime.service",
    "txtriage_mininet.topology",
    "txtriage_testbed.ssh",
)


def require_loadable() -> str:
    """pip lets a later installation replace what an earlier one needs, with only a warning."""
    command = [sys.executable, "-c", f"import {', '.join(LATE_MODULES)}"]
    tried = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if tried.returncode == 0:
        return "They all load."
    unmet = dict(_unmet("txtriage", set()))
    if not unmet:
        cause = tried.stderr.strip().rpartition("\n")[2]
        raise TxtriageError(f"{cause}. Install txtriage in a virtual environment of its own.")
    raise TxtriageError(
        f"{' '.join(unmet.values())} Run `pip install {shlex.join(unmet)}`, and keep whatever "
        "replaced it, such as p4runtime-shell, in another virtual environment."
    )


def _unmet(name: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    """Each requirement at any depth that does not hold, with a sentence about it."""
    for needed in map(Requirement, metadata.requires(name) or ()):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        wanted = f"{needed.name}{needed.specifier}"
        try:
            version = metadata.version(needed.name)
        except metadata.PackageNotFoundError:
            yield wanted, f"{name} needs {wanted}, which is not installed."
            continue
        if not needed.specifier.contains(version, prereleases=True):
            yield wanted, f"{name} needs {wanted}, but {version} is installed."
        elif needed.name not in seen:
            seen.add(needed.name)
            yield from _unmet(needed.name, seen)
