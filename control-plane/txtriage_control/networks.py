"""Numbers the sets of client addresses that a policy's rules tell apart."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network

from txtriage_control.model.policy import Policy
from txtriage_control.model.settings import SettingError
from txtriage_control.targets.target import Limits

MAX_SETS = 256  # `batches` matches on one byte.


@dataclass(frozen=True)
class Networks:
    """An address is in the set of its longest prefix in `numbers`, or else in set 0."""

    numbers: dict[IPv4Network, int] = field(default_factory=dict)
    # For each set, the rules that name networks and match it.
    rule_numbers: tuple[frozenset[int], ...] = (frozenset(),)


def number_networks(policy: Policy, limits: Limits) -> Networks:
    named_by: dict[IPv4Network, set[int]] = {}
    for number, rule in enumerate(policy.rules):
        for network in rule.network if rule.matches_on_network else ():
            named_by.setdefault(network, set()).add(number)
        if len(named_by) > limits.networks:
            cause = f"{limits.name} holds {limits.networks} networks, and this needs more."
            if not limits.networks:
                cause = f"{limits.name} cannot match on a client's network."
            raise SettingError(cause, "policy", "rules", number, "network")

    sets: dict[frozenset[int], int] = {frozenset(): 0}
    numbers = {}
    for network in named_by:
        around = (network.supernet(shorter) for shorter in range(network.prefixlen + 1))
        matching = frozenset(number for one in around for number in named_by.get(one, ()))
        numbers[network] = sets.setdefault(matching, len(sets))
    if len(sets) > MAX_SETS:
        cause = f"they tell {len(sets)} sets of networks apart, and at most {MAX_SETS} can be."
        raise SettingError(cause, "policy", "rules")
    return Networks(numbers, tuple(sets))
