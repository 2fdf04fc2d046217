"""Finds the files that the Tofino compiler writes for a program."""

from dataclasses import dataclass
from pathlib import Path

from txtriage_base.errors import InputError

PROGRAM_NAME = "txtriage"


@dataclass(frozen=True)
class Program:
    schema: Path
    context: Path
    binary: Path

    @property
    def pipeline(self) -> str:
        return self.context.parent.name


def find_program(folder: Path) -> Program:
    def find(*patterns: str) -> Path:
        found = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
        if not found:
            raise InputError(f"{folder} has no {patterns[0]}. Name the output of `make tofino`.")
        return found[0]

    # The SDE's build calls the schema bf-rt.json.
    return Program(find("bfrt.json", "bf-rt.json"), find("*/context.json"), find("*/tofino*.bin"))
