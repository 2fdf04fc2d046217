"""python -m txtriage_fastswitch: the embedded switch, with simple_switch_grpc's flags."""

import argparse
import asyncio
import logging
import os
import re
import signal
import sys
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import NoReturn

from txtriage_base import management
from txtriage_base.errors import InputError, TxtriageError
from txtriage_base.text_files import read_text
from txtriage_fastswitch.compiler import library_for
from txtriage_fastswitch.native import NativeSwitch
from txtriage_fastswitch.p4runtime.service import Service
from txtriage_fastswitch.translator.source import MAX_PROGRAM_BYTES

LAST_PORT = 510
LAST_CPU = 8191
MAX_CONFIG_BYTES = 1 << 20
DEFAULT_CAPTURE_BYTES = 1 << 30


class _Flags(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def _natural(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _port(text: str) -> int:
    if _natural(text) > LAST_PORT:
        raise argparse.ArgumentTypeError(f"ports go from 0 to {LAST_PORT}, not {text}")
    return int(text)


def _cpu(text: str) -> int:
    if _natural(text) > LAST_CPU:
        raise argparse.ArgumentTypeError(f"CPUs go from 0 to {LAST_CPU}, not {text}")
    return int(text)


def _port_cpus(text: str) -> tuple[int, list[int]]:
    if not (parts := re.fullmatch("([^@]+)@(.+)", text)):
        raise argparse.ArgumentTypeError(f"expected PORT@CPU[,CPU...], not {text!r}")
    return _port(parts[1]), [_cpu(each) for each in parts[2].split(",")]


def _interface(text: str) -> tuple[int, str]:
    if not (parts := re.fullmatch("([^@]+)@(.+)", text)):
        raise argparse.ArgumentTypeError(f"expected PORT@INTERFACE, not {text!r}")
    return _port(parts[1]), parts[2]


def _memory_port(text: str) -> tuple[int, Path, Path]:
    if not (parts := re.fullmatch("([^@]+)@(.+)@([^@]+)", text)):
        raise argparse.ArgumentTypeError(f"expected PORT@LIBRARY@CONFIG_FILE, not {text!r}")
    return _port(parts[1]), Path(parts[2]), Path(parts[3])


def parse_flags(words: list[str]) -> argparse.Namespace:
    flags = _Flags(prog="python -m txtriage_fastswitch", description="The embedded switch.")
    add = flags.add_argument
    program = flags.add_mutually_exclusive_group()
    program.add_argument("program", nargs="?", type=Path, help="BMv2 JSON to compile and run")
    program.add_argument("--no-p4", action="store_true", help="wait for a controller's program")
    repeat = partial(add, action="append", default=[])
    repeat("-i", "--interface", type=_interface, metavar="PORT@INTERFACE")
    repeat("--memory-port", type=_memory_port, metavar="PORT@LIBRARY@CONFIG_FILE")
    add("--device-id", type=_natural, default=0)
    add("--grpc-server-addr", default="127.0.0.1:9559", help="HOST:PORT or unix:PATH")
    add("--cpu-port", type=_port, help="the port of packet-in and packet-out")
    add("--cpu", type=_cpu, help="the CPU of the packet thread")
    repeat("--port-cpus", type=_port_cpus, metavar="PORT@CPU[,CPU...]", help="give a port threads")
    add("--management", type=Path, metavar="PATH", help="a Unix socket for status and capture")
    add("--pcap", type=Path, metavar="FILE", help="capture all ports to a new pcapng file")
    add("--pcap-bytes", type=_natural, default=DEFAULT_CAPTURE_BYTES, help="its limit (1 GiB)")
    # BMv2 wants a -- before its gRPC flags.
    return flags.parse_args([word for word in words if word != "--"])


def _cpus_by_port(flags: argparse.Namespace) -> dict[int, list[int]]:
    cpus: dict[int, list[int]] = {port: [] for port, *_ in [*flags.interface, *flags.memory_port]}
    for port, named in flags.port_cpus:
        if port not in cpus:
            raise InputError(f"--port-cpus: no -i or --memory-port names port {port}.")
        cpus[port] += named
    for port, *_ in flags.memory_port:
        if len(cpus[port]) > 1:
            raise InputError(f"--port-cpus: port {port} is a library, which takes one CPU.")
    return cpus


def _set_up(switch: NativeSwitch, flags: argparse.Namespace) -> None:
    cpus = _cpus_by_port(flags)
    if flags.program:
        program_json = read_text(flags.program, MAX_PROGRAM_BYTES).encode()
        try:
            switch.load(library_for(program_json))
        except InputError as error:
            raise InputError(f"{flags.program}: {error}") from None
    for port, interface in flags.interface:
        try:
            switch.attach_interface(port, interface, cpus[port])
        except InputError as error:
            hint = " It takes root, or CAP_NET_RAW." if os.geteuid() != 0 else ""
            raise InputError(f"{error}{hint}") from None
    for port, library, config in flags.memory_port:
        switch.attach_library(port, library, read_text(config, MAX_CONFIG_BYTES), *cpus[port])
    if flags.pcap:
        switch.capture(flags.pcap, flags.pcap_bytes)


def _management_ops(switch: NativeSwitch) -> dict[str, management.Handler]:
    async def status(_request: management.Message) -> management.Message:
        return switch.status()

    async def capture(request: management.Message) -> management.Message:
        path, max_bytes = request.get("file"), request.get("max_bytes", DEFAULT_CAPTURE_BYTES)
        if not isinstance(path, str | None) or type(max_bytes) is not int or max_bytes <= 0:
            raise InputError("capture takes a `file`, or none to stop, and a positive `max_bytes`.")
        before = switch.status()
        switch.capture(Path(path) if path else None, min(max_bytes, sys.maxsize))
        return {name: before[name] for name in ("captured", "not_captured")}

    return {"status": status, "capture": capture}


async def _serve(switch: NativeSwitch, flags: argparse.Namespace) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    service = Service(switch, flags.device_id, flags.cpu_port)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(service.serving(flags.grpc_server_addr))
        if flags.management:
            ops = _management_ops(switch)
            await stack.enter_async_context(management.serve(flags.management, ops))
        await stopping.wait()


def main() -> int:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        flags = parse_flags(sys.argv[1:])
        with NativeSwitch(flags.cpu) as switch:
            _set_up(switch, flags)
            asyncio.run(_serve(switch, flags))
    except TxtriageError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
