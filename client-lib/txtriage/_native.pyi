from collections.abc import Sequence

MAX_ARGUMENT_BYTES: int

class NumberedClient:
    def __init__(
        self,
        host: str,
        port: int,
        connections: int,
        connect_timeout_s: float,
        timeout_s: float,
        min_retry_s: float,
        source_ports: Sequence[int],
        probe: bool,
        /,
    ) -> None: ...
    def submit(
        self,
        number: int,
        type: int,
        arguments: bytes,
        partition: int,
        affinity: int,
        priority: int,
        /,
    ) -> None: ...
    def poll(self, max_wait_s: float, /) -> list[tuple[int, int, bytes]]: ...
    def inject(
        self, loss: float, duplication: float, delay: float, max_delay_us: int, seed: int, /
    ) -> None: ...
    def counts(self) -> tuple[int, int, int, int, int]: ...
    def fd(self) -> int: ...
    def poll_in(self) -> float: ...
    def type(self, name: str, /) -> int: ...
    def type_names(self) -> list[str]: ...
    def partitions(self) -> int: ...
