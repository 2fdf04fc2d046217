"""Renews p4src/compiled/v1model/. `make p4` runs this."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from compiling import P4SRC, record_sources, run_compiler

SOURCE = Path("v1model/txtriage.p4")


def without_positions(node: dict[str, Any]) -> dict[str, Any]:
    """Drop source positions, which name this machine's paths and change with every comment."""
    return {key: value for key, value in node.items() if key != "source_info"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--p4c", default="p4c-bm2-ss")
    parser.add_argument("--output", type=Path, default=P4SRC / "compiled" / "v1model")
    parser.add_argument("--source", type=Path, default=SOURCE, help="relative to p4src/")
    options = parser.parse_args()
    json_name, p4info_name = f"{options.source.stem}.json", f"{options.source.stem}.p4info.txtpb"

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        outputs = ["-o", str(scratch / json_name), "--p4runtime-files", str(scratch / p4info_name)]
        run_compiler(options.p4c, [*outputs, str(options.source)])
        program = json.loads((scratch / json_name).read_text(), object_hook=without_positions)
        options.output.mkdir(parents=True, exist_ok=True)
        (options.output / json_name).write_text(json.dumps(program, separators=(",", ":")) + "\n")
        shutil.copy(scratch / p4info_name, options.output)
    if options.source == SOURCE:
        record_sources("v1model", options.output)


if __name__ == "__main__":
    main()
