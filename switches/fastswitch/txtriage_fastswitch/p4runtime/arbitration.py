"""Which controller is the primary (section 5 of the P4Runtime specification)."""

import asyncio
from dataclasses import dataclass, field

from finsy.proto import U128, p4r
from grpc import StatusCode

from txtriage_fastswitch.p4runtime.status import StatusError, invalid

MAX_CONTROLLERS = 16
MAX_WAITING_MESSAGES = 1024


@dataclass(eq=False)
class Controller:
    """An open StreamChannel. Without an election id it can never be the primary."""

    election_id: int | None = None
    outbox: asyncio.Queue[p4r.StreamMessageResponse | StatusError | None] = field(
        default_factory=asyncio.Queue
    )

    def offer(self, message: p4r.StreamMessageResponse) -> None:
        """Send a message, unless the controller has stopped reading."""
        if self.outbox.qsize() < MAX_WAITING_MESSAGES:
            self.outbox.put_nowait(message)


class Arbitration:
    def __init__(self, device_id: int) -> None:
        self._device_id = device_id
        self._controllers: list[Controller] = []
        self._highest_id: int | None = None  # Also of controllers that have left.

    @property
    def primary(self) -> Controller | None:
        if self._highest_id is None:
            return None
        return next((c for c in self._controllers if c.election_id == self._highest_id), None)

    def check_primary(self, election_id: p4r.Uint128) -> None:
        if self.primary is None or U128.decode(election_id) != self._highest_id:
            raise StatusError(
                StatusCode.PERMISSION_DENIED, "Only the primary controller may write."
            )

    def update(self, controller: Controller, update: p4r.MasterArbitrationUpdate) -> None:
        election_id = U128.decode(update.election_id) if update.HasField("election_id") else None
        others = [each for each in self._controllers if each is not controller]
        if election_id is not None and any(each.election_id == election_id for each in others):
            raise invalid("Another controller has this election id.")
        if len(others) == MAX_CONTROLLERS:
            message = f"The switch takes {MAX_CONTROLLERS} controllers."
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        before = (self.primary, self._highest_id)
        controller.election_id = election_id
        self._controllers = [*others, controller]
        if election_id is not None:
            self._highest_id = max(election_id, self._highest_id or 0)
        self._notify([controller] if before == (self.primary, self._highest_id) else None)

    def leave(self, controller: Controller) -> None:
        was_primary = controller is self.primary
        self._controllers = [each for each in self._controllers if each is not controller]
        if was_primary:
            self._notify(None)

    def _notify(self, controllers: list[Controller] | None) -> None:
        """Tell these controllers, or all, where they stand."""
        primary = self.primary
        for controller in controllers or self._controllers:
            update = p4r.MasterArbitrationUpdate(device_id=self._device_id)
            if self._highest_id is not None:
                update.election_id.CopyFrom(U128.encode(self._highest_id))
            backup = StatusCode.ALREADY_EXISTS if primary else StatusCode.NOT_FOUND
            update.status.code = (StatusCode.OK if controller is primary else backup).value[0]
            controller.offer(p4r.StreamMessageResponse(arbitration=update))
