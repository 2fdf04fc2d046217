"""What the nodes and interfaces of an emulation are called."""

SWITCH = "switch"
TICKER = "ticker"
HOST_INTERFACE = "eth0"


def switch_interface(port: int) -> str:
    return f"port{port}"
