"""python -m txtriage_fastswitch.translator PROGRAM.json OUTPUT.cc"""

import argparse
import sys
from pathlib import Path

from txtriage_fastswitch.translator.program import UnsupportedError
from txtriage_fastswitch.translator.source import translate


def main() -> int:
    parser = argparse.ArgumentParser(description="Translate p4c's BMv2 JSON to C++.")
    parser.add_argument("program", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        arguments.output.write_text(translate(arguments.program.read_bytes()))
    except (UnsupportedError, OSError) as error:
        print(f"{arguments.program}: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
