"""Refuses hosts on ports where the data plane cannot serve them."""

from txtriage_control.model.deployment import Deployment
from txtriage_control.model.settings import SettingError
from txtriage_control.model.switch import Switch

# p4src/v1model/limits.p4
LOOP_PORT = 510
V1MODEL_RESERVED_PORTS = {255: "the CPU port", LOOP_PORT: "the loop port", 511: "the drop port"}

# A Tofino's port number is its pipe, then seven bits for the port within the pipe.
PORTS_PER_PIPE = 128
FRONT_PANEL_PORTS = {"tofino": range(64), "tofino2": range(8, 72)}


def pipe_of(port: int) -> int:
    return port // PORTS_PER_PIPE


def check_cabling(deployment: Deployment) -> None:
    if deployment.switch.is_hardware:
        _check_front_panel(deployment)
        _check_one_pipe(deployment)
    else:
        _check_reserved_ports(deployment)


def _check_reserved_ports(deployment: Deployment) -> None:
    ticker_port = deployment.switch.ticker_port
    if ticker_port in V1MODEL_RESERVED_PORTS:
        cause = f"{ticker_port} is {V1MODEL_RESERVED_PORTS[ticker_port]}. Choose another."
        raise SettingError(cause, "switch", "ticker_port")
    reserved = V1MODEL_RESERVED_PORTS | {ticker_port: "`switch.ticker_port`"}
    for where, attached in deployment.attachments():
        if (port := deployment.port_of(attached)) in reserved:
            raise SettingError(f"{port} is {reserved[port]}. Choose another.", *where, "port")


def _check_front_panel(deployment: Deployment) -> None:
    usable = FRONT_PANEL_PORTS[deployment.switch.target]
    for where, attached in deployment.attachments():
        port = deployment.port_of(attached)
        if port % PORTS_PER_PIPE not in usable:
            cause = f"{port} is not on the front panel. Use the D_P column of `pm show -a`."
            raise SettingError(cause, *where, "port")


def _check_one_pipe(deployment: Deployment) -> None:
    """Each pipe has its own registers, so a queue's requests, releases and ticks must meet in one."""
    pipe = pipe_of(deployment.port_of(deployment.server_host))
    taken = {deployment.port_of(attached) for _, attached in deployment.attachments()}
    for where, attached in deployment.attachments():
        if (other := pipe_of(deployment.port_of(attached))) != pipe:
            raise SettingError(
                f"{attached.port} is in pipe {other} and the server is in pipe {pipe}, which would "
                f"split each queue in two. {_ports_that_work(deployment.switch, pipe, taken)}",
                *where,
                "port",
            )


def _ports_that_work(switch: Switch, pipe: int, taken: set[int]) -> str:
    usable = FRONT_PANEL_PORTS[switch.target]
    first, last = (pipe * PORTS_PER_PIPE + end for end in (usable[0], usable[-1]))
    anywhere = f"any port whose D_P in `pm show -a` is {first} to {last}"
    free = [p.name for p in switch.ports if first <= p.number <= last and p.number not in taken]
    return f"Cable it to {', '.join([*free, 'or ']) if free else ''}{anywhere}."
