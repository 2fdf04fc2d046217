"""Renews p4src/compiled/v1model/. `make p4` runs this."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from compiling import P4SRC, record_sources, run_compiler

PROGRAM = "txtriage.json"
P4INFO = "txtriage.p4info.txtpb"


def without_positions(node: dict[str, Any]) -> dict[str, Any]:
    """Drop source positions, which name this machine's paths and change with every comment."""
    return {key: value for key, value in node.items() if key != "source_info"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--p4c", default="p4c-bm2-ss")
    parser.add_argument("--output", type=Path, default=P4SRC / "compiled" / "v1model")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        outputs = ["-o", str(scratch / PROGRAM), "--p4runtime-files", str(scratch / P4INFO)]
        run_compiler(options.p4c, [*outputs, "v1model/txtriage.p4"])
        program = json.loads((scratch / PROGRAM).read_text(), object_hook=without_positions)
        options.output.mkdir(parents=True, exist_ok=True)
        (options.output / PROGRAM).write_text(json.dumps(program, separators=(",", ":")) + "\n")
        shutil.copy(scratch / P4INFO, options.output)
    record_sources("v1model", options.output)


if __name__ == "__main__":
    main()
