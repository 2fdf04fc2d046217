"""The paper's ladder: each rung is a set of techniques, and becomes a policy."""

from collections.abc import Sequence
from dataclasses import dataclass

from txtriage_base.errors import InputError
from txtriage_control import Policy, Rule
from txtriage_control.model.settings import suggestion
from txtriage_workloads import Workload

LOCAL = "local"
TECHNIQUES = ("steer", "batch", "reorder", "adaptive", "server-reorder", "rdma", "pipelined")
LADDER: dict[str, set[str]] = {
    LOCAL: set(),
    "udp": set(),
    "steer": {"steer"},
    "batch": {"steer", "batch"},
    "reorder": {"steer", "batch", "reorder"},
    "adaptive": {"steer", "batch", "reorder", "adaptive"},
    "server-reorder": {"server-reorder"},
    "pipelined": {"pipelined"},
    "rdma": {"steer", "rdma"},
    "rdma-batch": {"steer", "rdma", "batch"},
    "rdma-reorder": {"steer", "rdma", "batch", "reorder"},
    "rdma-server-reorder": {"steer", "rdma", "server-reorder"},
}


@dataclass(frozen=True)
class Rung:
    """`local` has no network, and so no policy. The clients of a `pipelined` rung bundle."""

    name: str
    policy: Policy | None
    pipelined: bool = False


def techniques(name: str) -> set[str]:
    """Read a rung of the ladder, with any techniques added to it, as in `udp+batch`."""
    first, *added = name.split("+")
    if first not in LADDER:
        raise InputError(f"There is no rung {first!r}. {suggestion(first, LADDER)}")
    if first == LOCAL and added:
        raise InputError(f"{name}: local has no network to add a technique to.")
    for technique in added:
        if technique not in TECHNIQUES:
            advice = suggestion(technique, TECHNIQUES)
            raise InputError(f"{name}: there is no technique {technique!r}. {advice}")
    return LADDER[first] | set(added)


def rung(name: str, base: Policy, workload: Workload) -> Rung:
    """`base` supplies what the ladder leaves open: sizes, the window, and any rules."""
    on = techniques(name)
    if name == LOCAL:
        return Rung(name, None)
    batching = "adaptive" if "adaptive" in on else "fixed" if on & {"batch", "reorder"} else "off"
    policy = base.but(
        rss="standard" if base.rss == "semantic" and "steer" not in on else base.rss,
        batching=batching,
        rules=(base.rules or rules_by_type(workload)) if "reorder" in on else (),
        server_reorder="server-reorder" in on,
        rdma="full" if "rdma" in on else "off" if batching == "off" else _staging(base),
    )
    return Rung(name, policy, "pipelined" in on)


def _staging(base: Policy) -> str:
    """A UDP rung may stage large arguments by RDMA, as a Tofino must, but sends no batch by it."""
    return "stage" if base.rdma == "stage" else "off"


def rules_by_type(workload: Workload) -> Sequence[Rule]:
    """Reorder as the workload advises: a queue for each group of types, named after its first."""
    queues: dict[int, str] = {}
    return [
        Rule(
            type=(kind.name,),
            queue=queues.setdefault(kind.group, kind.name),
            priority=kind.priority,
        )
        for kind in workload.types
    ]
