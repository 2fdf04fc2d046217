"""A trace: writes, reads and frames, and BMv2's answer to each, as compressed JSON lines."""

import json
import lzma
from dataclasses import dataclass, field
from pathlib import Path

from finsy.proto import p4r
from google.protobuf import text_format

from txtriage_fastswitch.translator.source import digest_of

REPOSITORY = Path(__file__).resolve().parents[2]
RECORD_COMMAND = "make traces"


@dataclass(frozen=True)
class Program:
    folder: Path
    name: str

    @property
    def json(self):
        return self.folder / f"{self.name}.json"

    @property
    def p4info(self):
        return self.folder / f"{self.name}.p4info.txtpb"

    @property
    def trace(self):
        return REPOSITORY / "ptf-tests" / "traces" / f"{self.name}.jsonl.xz"

    @property
    def digest(self):
        return digest_of(self.json.read_bytes())

    def config(self):
        config = p4r.ForwardingPipelineConfig(p4_device_config=self.json.read_bytes())
        text_format.Parse(self.p4info.read_text(), config.p4info)
        return config


TXTRIAGE = Program(REPOSITORY / "p4src" / "compiled" / "v1model", "txtriage")
FEATURES = Program(REPOSITORY / "switches" / "fastswitch" / "tests" / "features", "features")


@dataclass
class Packet:
    port: int
    frame: bytes
    kind: str
    # BMv2 makes a multicast group's replicas in an order of its own.
    any_order: bool = False
    out: list[tuple[int, bytes]] = field(default_factory=list)

    def in_order(self, out):
        """Ports have queues of their own, so only the order within a port counts."""
        return sorted(out) if self.any_order else sorted(out, key=lambda sent: sent[0])


@dataclass
class Reading:
    wanted: p4r.Entity
    found: list[p4r.Entity] = field(default_factory=list)


@dataclass
class Trace:
    digest: str
    steps: list[Packet | Reading | p4r.WriteRequest]
    counters: dict[str, list[int]]

    def save(self, path):
        head = {"program_sha256": self.digest, "counters": self.counters}
        lines = [json.dumps(line) + "\n" for line in (head, *map(_line_of, self.steps))]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(lzma.compress("".join(lines).encode()))

    @classmethod
    def load(cls, path):
        head, *steps = map(json.loads, lzma.decompress(path.read_bytes()).splitlines())
        return cls(head["program_sha256"], [*map(_step_of, steps)], head["counters"])


def _hex(message):
    return message.SerializeToString(deterministic=True).hex()


def _entity(text):
    return p4r.Entity.FromString(bytes.fromhex(text))


def _line_of(step):
    if isinstance(step, p4r.WriteRequest):
        return {"write": _hex(step)}
    if isinstance(step, Reading):
        return {"read": _hex(step.wanted), "found": [*map(_hex, step.found)]}
    out = [(port, frame.hex()) for port, frame in step.in_order(step.out)]
    return vars(step) | {"frame": step.frame.hex(), "out": out}


def _step_of(line):
    if "write" in line:
        return p4r.WriteRequest.FromString(bytes.fromhex(line["write"]))
    if "read" in line:
        return Reading(_entity(line["read"]), [*map(_entity, line["found"])])
    out = [(port, bytes.fromhex(frame)) for port, frame in line["out"]]
    return Packet(**line | {"frame": bytes.fromhex(line["frame"]), "out": out})


def counters_of(p4info, read):
    """The packet counts of every cell, given a function that answers a P4Runtime read."""
    return {
        counter.preamble.alias: [
            cell.counter_entry.data.packet_count
            for cell in read(p4r.Entity(counter_entry={"counter_id": counter.preamble.id}))
        ]
        for counter in p4info.counters
    }
