"""Compiles a copy of the v1model program with deadline.p4 in it. Flags go to compile_v1model.py."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
P4SRC = HERE.parents[1] / "p4src"
COMPILED = HERE / "compiled"


def copy_and_patch(folder: Path) -> Path:
    """Return the variant's own p4src/."""
    copy = shutil.copytree(P4SRC, folder / "p4src", ignore=shutil.ignore_patterns("compiled"))
    shutil.copy(HERE / "deadline.p4", copy / "v1model")
    patch = [
        "patch",
        "--quiet",
        "--batch",
        "--fuzz=0",
        "-p1",
        "--input",
        str(HERE / "deadline.patch"),
    ]
    if subprocess.call(patch, cwd=folder) != 0:
        sys.exit(
            "deadline.patch no longer fits p4src/v1model/. Bring its context lines up to date."
        )
    return copy


def compile_variant(flags: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        compiler = copy_and_patch(Path(folder)) / "compile_v1model.py"
        return subprocess.call([sys.executable, compiler, "--output", COMPILED, *flags])


if __name__ == "__main__":
    sys.exit(compile_variant(sys.argv[1:]))
