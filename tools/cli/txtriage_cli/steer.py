"""`txtriage steer`"""

from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path

import click

from txtriage_base.protocol import TRIAGE_PORT
from txtriage_cli.options import is_dash, json_option, write_json
from txtriage_control.rss.ethtool import Printout, read_printout
from txtriage_control.rss.nic import live_printout, queue_interrupts
from txtriage_control.rss.toeplitz import Flow


@click.command()
@click.option(
    "--rss",
    type=click.Path(allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Saved output of `ethtool -x`. - is standard input.",
)
@click.option("--interface", metavar="DEV", help="Ask this machine's NIC instead.")
@click.option("--src", type=IPv4Address, metavar="IP", required=True, help="The sender's address.")
@click.option("--dst", type=IPv4Address, metavar="IP", required=True, help="The server's address.")
@click.option("--dst-port", type=click.IntRange(1, 65535), default=TRIAGE_PORT, show_default=True)
@json_option
def command(
    rss: Path | None,
    interface: str | None,
    src: IPv4Address,
    dst: IPv4Address,
    dst_port: int,
    json_path: Path | None,
) -> None:
    """Compute, for each receive queue of a NIC, a UDP source port that hashes to it."""
    if interface and not rss:
        printout = live_printout(interface)
    elif rss and not interface:
        printout = read_printout(Path("/dev/stdin") if is_dash(rss) else rss)
    else:
        raise click.UsageError("Give either --rss FILE or --interface DEV.")
    settings = printout.rss()
    ports = settings.source_ports(Flow(src, dst, dst_port), settings.table)
    interrupts = queue_interrupts(interface) if interface else {}
    cpus = {queue: sorted(interrupts[queue].cpus) for queue in ports if queue in interrupts}

    if json_path:
        write_json(json_path, {"ports": ports} | ({"cpus": cpus} if cpus else {}))
    if not is_dash(json_path):
        click.echo("Queue  Source port" + ("  CPUs" if cpus else ""))
        for queue, port in ports.items():
            click.echo(f"{queue:5}  {port:11}  {','.join(map(str, cpus.get(queue, [])))}".rstrip())
    for note in _notes(printout, ports):
        click.echo(f"Note: {note}", err=True)


def _notes(printout: Printout, ports: dict[int, int]) -> Iterator[str]:
    device, in_table = printout.interface, set(printout.table)
    if (rings := printout.rings or 0) > len(in_table):
        limit = ", but not on an 82599 or X540, which spread over 16 at most" if rings > 16 else ""
        yield (
            f"The indirection table uses {len(in_table)} of {rings} queues. "
            f"`ethtool -X {device} equal {rings}` uses all{limit}."
        )
    if unreachable := sorted(in_table - set(ports)):
        yield (
            f"With this key no source port leads to queue {', '.join(map(str, unreachable))}. "
            f"Set a random key with `ethtool -X {device} hkey`."
        )
    if not printout.switches:
        yield "The output names no hash function, so Toeplitz is assumed."
    if printout.udp_fields is None:
        yield f"This holds if UDP ports are hashed: `ethtool -N {device} rx-flow-hash udp4 sdfn`."
    yield (
        "These ports are unverified until probed, as the controller does before it uses one: "
        "some NICs, such as ENA, print the same settings and hash otherwise."
    )
