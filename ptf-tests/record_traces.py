"""Records what the real BMv2 does with seeded traffic, for the tests to replay."""

import argparse
import sys

from rich.progress import track

from reference.bmv2 import running_bmv2
from reference.feature_traffic import FeatureTraffic
from reference.trace import Packet, Reading, Trace, counters_of
from reference.triage_traffic import TriageTraffic
from rig.launching import run_isolated

TRAFFIC = {each.program.name: each for each in (TriageTraffic, FeatureTraffic)}

# In the frames that only tell the recorder that BMv2 has finished a packet. They change no state.
MARKER = b"sent by the recorder"


def observe(bmv2, packet, witnesses):
    bmv2.send(packet.port, packet.frame)
    for port, witness, copies in witnesses:
        bmv2.send(port, witness)
        while copies:
            out_port, frame = bmv2.receive()
            if MARKER in frame:
                copies -= 1
            else:
                packet.out.append((out_port, frame))


def record(traffic):
    program, steps = traffic.program, []
    with running_bmv2(program) as bmv2:
        for step in track(traffic.steps(), program.name, total=traffic.packets):
            if isinstance(step, Packet):
                observe(bmv2, step, traffic.witnesses(step.port))
            elif isinstance(step, Reading):
                step.found = bmv2.read(step.wanted)
            else:
                bmv2.write(step)
            steps.append(step)
        counters = counters_of(program.config().p4info, bmv2.read)
    Trace(program.digest, steps, counters).save(program.trace)
    print(f"Wrote {program.trace}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TRAFFIC)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in [options.only] if options.only else TRAFFIC:
        record(TRAFFIC[name](options.seed, MARKER))


if __name__ == "__main__":
    sys.exit(run_isolated(main))
