"""Lays the flags of an experiment over a deployment file, or over the default deployment."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from txtriage_base.errors import InputError
from txtriage_cli.launching import require_legal
from txtriage_control import Deployment, load_deployment, opened_policy
from txtriage_experiments.rungs import LOCAL, Rung, rung, techniques
from txtriage_testbed.placement import with_workers
from txtriage_workloads import Workload

Flags = Mapping[str, Any]

DEFAULT_RUNGS = ("local", "udp", "batch", "adaptive")
WORKLOAD_FLAGS = ("args", "warehouses", "cores_per_warehouse", "records", "rows", "partitions")


def deployment_from(flags: Flags, target: str | None) -> Deployment:
    """A command need not have every flag."""
    flags = defaultdict(lambda: None, {"rungs": (), "option": (), **flags})
    base = load_deployment(flags["deployment"]) if flags["deployment"] else Deployment()
    switch = _given(target=target, limits=flags["limits"], program=flags["program"])
    server = _given(
        transport=_transport(flags),
        mtu=flags["mtu"],
        on_conflict=flags["on_conflict"],
        data_dir=flags["data_dir"],
        command=flags["server_command"],
    )
    if base.is_emulated and (flags["workers"] or not flags["deployment"]):
        base = with_workers(base, flags["workers"] or 1)
    elif flags["workers"]:
        server["cpus"] = _first_cpus(base, flags["workers"])
    if base.is_emulated and (directory := server.get("data_dir")):
        server["data_dir"] = directory.absolute()
    on_embedded = (target or base.switch.target) == "embedded"
    return base.but(
        switch=base.switch.but(**switch),
        hosts=[host for host in base.hosts if on_embedded or host.kind != "memory"],
        server=base.server.but(**server),
        workload=_workload(flags, base),
        policy=base.policy.but(**_policy_flags(flags)),
    )


def rungs_from(flags: Flags, deployment: Deployment, workload: Workload) -> list[Rung]:
    """Policy files alone are compared with each other. `--rungs` adds the ladder's."""
    usual = [name for name in DEFAULT_RUNGS if name != LOCAL or not deployment.server.command]
    names = flags["rungs"] or (() if flags["policy"] else usual)
    if LOCAL in names and deployment.server.command:
        raise InputError("Only NetSilo has the local rung. Leave it out for your own server.")
    rungs = [rung(name, deployment.policy, workload) for name in names]
    require_legal(deployment, workload, [one.policy for one in rungs if one.policy])
    for path, name in zip(flags["policy"], _policy_names(flags["policy"], names), strict=True):
        with opened_policy(Path(path)) as (written, _):
            policy = written.but(**_policy_flags(flags))
            require_legal(deployment, workload, [policy])
        rungs.append(Rung(name, policy))
    return rungs


def _policy_names(paths: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A policy's rung is named after its file, in full if the short name is ambiguous."""
    stems = [Path(path).stem for path in paths]
    if len({*stems, *taken}) == len(stems) + len(taken):
        return stems
    return [f"./{path}" if path in taken else path for path in paths]


def _policy_flags(flags: Flags) -> dict[str, Any]:
    return _given(batch_size=flags["batch"], rss=flags["rss"], window=flags["window"])


def _transport(flags: Flags) -> str | None:
    on_rdma = [name for name in flags["rungs"] if "rdma" in techniques(name)]
    if on_rdma and flags["transport"] not in (None, "rdma"):
        raise InputError(f"The rung {on_rdma[0]} cannot run on --transport {flags['transport']}.")
    transport: str | None = "rdma" if on_rdma else flags["transport"]
    return transport


def _first_cpus(base: Deployment, workers: int) -> Sequence[int]:
    if workers > len(base.server.cpus):
        raise InputError(
            f"--workers {workers}: the deployment's `server.cpus` lists only "
            f"{len(base.server.cpus)}. List more there."
        )
    return base.server.cpus[:workers]


def _workload(flags: Flags, base: Deployment) -> dict[str, Any]:
    """The file's options hold only for the file's own workload."""
    name = flags["workload"] or base.workload.name
    inherited = base.workload.options if name == base.workload.name else {}
    named = _given(**{flag: flags[flag] for flag in WORKLOAD_FLAGS})
    return {**inherited, **named, **dict(map(_option, flags["option"])), "name": name}


def _option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not key or not equals or key in ("name", "workers"):
        raise InputError(f"--option {text!r}: write a workload's option as KEY=VALUE.")
    try:
        return key, json.loads(value)
    except (ValueError, RecursionError):
        return key, value


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
