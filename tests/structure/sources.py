"""The checkout's own files."""

from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@cache
def python_sources() -> dict[Path, str]:
    """All but pytest's tests, by their paths in the checkout."""
    folders = (one for one in ROOT.iterdir() if not one.name.startswith((".", "build")))
    paths = (path.relative_to(ROOT) for folder in folders for path in folder.rglob("*.py"))
    return {path: (ROOT / path).read_text() for path in paths if "tests" not in path.parts}
