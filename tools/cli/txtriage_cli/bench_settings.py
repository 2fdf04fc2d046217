"""Turns the flags of a benchmark into its deployment and its rungs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from txtriage_base.errors import InputError
from txtriage_cli.launching import require_legal
from txtriage_cli.overriding import WORKLOAD_FLAGS as WORKLOAD_FLAGS
from txtriage_cli.overriding import Flags, blaming_flags, opened_settings, overrides_in, values_for
from txtriage_control import BYPASS, Deployment, opened_policy
from txtriage_experiments.rungs import LOCAL, Rung, rung, techniques
from txtriage_workloads import Workload

DEFAULT_RUNGS = ("local", "udp", "batch", "adaptive")


def opened_for_rungs(flags: Flags, target: str | None) -> AbstractContextManager[Deployment]:
    """`opened_settings`, with the transport that the rungs need."""
    return opened_settings({**flags, "transport": _transport(flags)}, target)


def deployment_from(flags: Flags, target: str | None) -> Deployment:
    with opened_for_rungs(flags, target) as deployment:
        return deployment


def rungs_from(flags: Flags, deployment: Deployment, workload: Workload) -> list[Rung]:
    """Policy files alone are compared with each other. `--rungs` adds the ladder's."""
    usual = [name for name in DEFAULT_RUNGS if name != LOCAL or not deployment.server.command]
    names = flags["rungs"] or (() if flags["policy"] else usual)
    if LOCAL in names and deployment.server.command:
        raise InputError("Only NetSilo has the local rung. Leave it out for your own server.")
    rungs = [rung(name, deployment.policy, workload) for name in names]
    # With BYPASS, what is wrong with the deployment shows before it could be a policy file's fault.
    require_legal(deployment, workload, [BYPASS, *(one.policy for one in rungs if one.policy)])
    overrides = overrides_in(flags)
    for path, name in zip(flags["policy"], _policy_names(flags["policy"], names), strict=True):
        with opened_policy(Path(path)) as (written, _), blaming_flags(overrides):
            policy = written.but(**values_for("policy", overrides))
            require_legal(deployment, workload, [policy])
        rungs.append(Rung(name, policy))
    return rungs


def _policy_names(paths: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A policy's rung is named after its file, in full if the short name is ambiguous."""
    stems = [Path(path).stem for path in paths]
    if len({*stems, *taken}) == len(stems) + len(taken):
        return stems
    return [f"./{path}" if path in taken else path for path in paths]


def _transport(flags: Flags) -> str | None:
    chosen: str | None = flags.get("transport")
    on_rdma = [name for name in flags.get("rungs", ()) if "rdma" in techniques(name)]
    if on_rdma and chosen not in (None, "rdma"):
        raise InputError(f"The rung {on_rdma[0]} cannot run on --transport {chosen}.")
    return "rdma" if on_rdma else chosen
