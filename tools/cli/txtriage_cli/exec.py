"""`txtriage exec`"""

import os
import socket
import struct
from pathlib import Path

import click

from txtriage_base import management
from txtriage_base.errors import InputError
from txtriage_cli.options import name_option
from txtriage_control.model.settings import suggestion
from txtriage_mininet.privilege import obtain_root
from txtriage_testbed.run_directory import running_socket


@click.command(context_settings={"allow_interspersed_args": False})
@name_option
@click.argument("host")
@click.argument("argv", metavar="[COMMAND]...", nargs=-1, type=click.UNPROCESSED)
def command(name: str, host: str, argv: tuple[str, ...]) -> None:
    """Run your own client, or a shell, on a host of an emulated deployment."""
    status = management.call(running_socket("testbed", name), "status")
    hosts = [one["name"] for one in status["deployment"]["hosts"] if one["kind"] == "socket"]
    if not hosts:
        raise InputError("This deployment has no emulated host. Reach real ones with ssh.")
    if host not in hosts:
        raise InputError(f"There is no emulated host {host!r}. {suggestion(host, hosts)}")
    residents = {where: load for load, where in status["loads"].items()}
    resident = residents.get(host, "server")  # The one host without a load generator.
    words = list(argv[1:] if argv[:1] == ("--",) else argv) or [os.environ.get("SHELL", "sh")]
    kept = [f"{key}={os.environ[key]}" for key in ("PATH", "HOME") if key in os.environ]
    # In the deployment's PID namespace too, so that the command ends when that does.
    line = [
        *obtain_root(),
        *("nsenter", f"--target={_pid_behind(running_socket(resident, name))}"),
        *("--net", "--pid", "--mount", f"--wd={Path.cwd()}"),
        *("setpriv", f"--reuid={os.getuid()}", f"--regid={os.getgid()}", "--init-groups"),
        *("env", *kept, *words),
    ]
    os.execvp(line[0], line)


def _pid_behind(path: Path) -> int:
    """The kernel names the listener as this PID namespace knows it, which the agent cannot."""
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(path))
        credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
    return int(struct.unpack("3i", credentials)[0])
