"""A switch process that runs features/features.p4, and a controller for it."""

import queue
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import pytest
from finsy.p4schema import P4Schema
from finsy.proto import p4r, p4r_grpc, rpc_status

from rig.waiting import wait_until_listening

FEATURES = Path(__file__).parent / "features"
DEVICE_ID = 3
TIMEOUT_S = 120


class Controller:
    """P4Runtime's messages as they are, without a client library's checks."""

    def __init__(self, channel, election_id):
        self.schema = P4Schema(FEATURES / "features.p4info.txtpb", FEATURES / "features.json")
        self.stub = p4r_grpc.P4RuntimeStub(channel)
        self.identity = {"device_id": DEVICE_ID, "election_id": {"low": election_id}}
        self.requests = queue.SimpleQueue()
        self.stream = self.stub.StreamChannel(iter(self.requests.get, None), timeout=TIMEOUT_S)
        self.requests.put(p4r.StreamMessageRequest(arbitration=self.identity))

    def standing(self):
        return next(self.stream).arbitration.status.code

    def load(self, config=None, action="VERIFY_AND_COMMIT"):
        config = config or self.schema.get_pipeline_config()
        request = p4r.SetForwardingPipelineConfigRequest(
            **self.identity, action=action, config=config
        )
        self.stub.SetForwardingPipelineConfig(request)

    def encode(self, entity):
        return entity if isinstance(entity, p4r.Entity) else entity.encode(self.schema)

    def write(self, verb, *entities):
        """Return each update's canonical code."""
        updates = [p4r.Update(type=verb, entity=self.encode(each)) for each in entities]
        try:
            self.stub.Write(p4r.WriteRequest(**self.identity, updates=updates))
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNKNOWN:
                raise
            details = dict(error.trailing_metadata())["grpc-status-details-bin"]
            status = rpc_status.Status.FromString(details)
            return [p4r.Error.FromString(each.value).canonical_code for each in status.details]
        return [0] * len(updates)

    def read(self, wanted):
        request = p4r.ReadRequest(device_id=DEVICE_ID, entities=[self.encode(wanted)])
        return [entity for reply in self.stub.Read(request) for entity in reply.entities]

    def leave(self):
        self.requests.put(None)


class SwitchProcess:
    def __init__(self, folder, flags):
        self.socket, self.management = folder / "p4runtime", folder / "management"
        self.cleanup = ExitStack()
        self.process = subprocess.Popen(
            [
                *(sys.executable, "-m", "txtriage_fastswitch", "--no-p4", *map(str, flags)),
                *("--device-id", str(DEVICE_ID), "--management", self.management, "--"),
                *("--grpc-server-addr", f"unix:{self.socket}", "--cpu-port", "255"),
            ]
        )
        self.cleanup.callback(self.process.wait)
        self.cleanup.callback(self.process.kill)

    def connect(self, election_id):
        channel = self.cleanup.enter_context(grpc.insecure_channel(f"unix:{self.socket}"))
        controller = Controller(channel, election_id)
        self.cleanup.callback(controller.leave)
        return controller


@pytest.fixture(scope="module", autouse=True)
def program_cache(tmp_path_factory):
    """features.p4 is compiled once for all these tests, and not into the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))
        yield tmp_path_factory.getbasetemp()


@pytest.fixture(scope="session")
def start_switch(tmp_path_factory):
    @contextmanager
    def started(*flags):
        switch = SwitchProcess(tmp_path_factory.mktemp("switch"), flags)
        with switch.cleanup:
            wait_until_listening(switch.process, switch.management)
            yield switch

    return started
