"""`txtriage mininet`"""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from txtriage_base.errors import InputError, TxtriageError
from txtriage_cli.options import EXISTING_FILE, name_option
from txtriage_cli.overriding import opened_or_default
from txtriage_mininet.emulation import kept_variables
from txtriage_mininet.entering import as_root_inside, as_this_user, network_file
from txtriage_testbed.run_directory import is_claimed

TXTRIAGE = (sys.executable, "-m", "txtriage_cli")


@click.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@name_option
def command(file: Path | None, name: str) -> int:
    """Open Mininet's prompt on an emulated deployment.

    With no FILE it attaches to the deployment that is up, and leaves it up. Otherwise it starts
    one, as `up` does, and stops it when you leave.
    """
    os.environ["TXTRIAGE_NAME"] = name  # For `up` and `down`, and commands typed at the prompt.
    with ExitStack() as stack:
        if file or not is_claimed(name):
            _require_emulated(file)
            up = [*TXTRIAGE, "up", *(["--", str(file)] if file else [])]
            if failure := subprocess.run(up, stdout=subprocess.DEVNULL).returncode:
                return failure
            stack.callback(subprocess.run, [*TXTRIAGE, "down"])
        return _prompt(name)


def _require_emulated(file: Path | None) -> None:
    with opened_or_default(file) as deployment:
        if not deployment.is_emulated:
            raise InputError(f"{file} has real hosts. Use `txtriage up`, and reach them with ssh.")


def _prompt(name: str) -> int:
    description = network_file(name)
    line = [
        *as_root_inside(name),
        *(f"{key}={value}" for key, value in kept_variables().items()),
        *(sys.executable, "-BPm", "txtriage_mininet.prompt", str(description), *as_this_user()),
    ]
    # Ctrl-C is for the prompt alone. What stands between it and this process inherits that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_code = subprocess.run(line).returncode
    if exit_code and not description.exists():
        raise TxtriageError("The deployment has stopped, and the prompt with it.")
    return exit_code
