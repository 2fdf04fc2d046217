"""The control plane: from a deployment file to the contents of a switch's tables."""

from txtriage_control.files import (
    dump_deployment,
    dump_policy,
    load_deployment,
    load_policy,
    opened_deployment,
    opened_policy,
)
from txtriage_control.model.announcement import Announcement, TransactionType
from txtriage_control.model.deployment import Deployment
from txtriage_control.model.hosts import ClientNetwork, Host, Server, Workload
from txtriage_control.model.policy import BYPASS, Policy, Rule
from txtriage_control.model.settings import SettingError
from txtriage_control.model.switch import Port, Switch
from txtriage_control.planning import Plan, Queue, plan
from txtriage_control.tables.contents import table_contents

__all__ = [
    "BYPASS",
    "Announcement",
    "ClientNetwork",
    "Deployment",
    "Host",
    "Plan",
    "Policy",
    "Port",
    "Queue",
    "Rule",
    "Server",
    "SettingError",
    "Switch",
    "TransactionType",
    "Workload",
    "dump_deployment",
    "dump_policy",
    "load_deployment",
    "load_policy",
    "opened_deployment",
    "opened_policy",
    "plan",
    "table_contents",
]
