"""C++ text: indented lines, and names that are safe to put in them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Code:
    """Lines of C++."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0

    def add(self, *lines: str) -> None:
        self.lines += ["  " * self._depth + line if line else "" for line in lines]

    @contextmanager
    def block(self, opening: str, closing: str = "}") -> Iterator[None]:
        if opening.startswith("else"):
            self.lines[-1] += f" {opening} {{"
        else:
            self.add(f"{opening} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.add(closing)


class Names:
    """Gives out C++ identifiers for P4 names.

    Each ends in an underscore, so none is a keyword, a macro or a name of the runtime.
    """

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, p4_name: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", p4_name).strip("_")
        if not stem[:1].isalpha():
            stem = f"n{stem}"
        name, copies = f"{stem}_", 1
        while name in self._taken:
            copies += 1
            name = f"{stem}_{copies}_"
        self._taken.add(name)
        return name


def printable(p4_name: str) -> str:
    """The name without anything that could end a comment."""
    return re.sub(r"[^A-Za-z0-9_.\[\]]", "_", p4_name)


def quoted(p4_name: str) -> str:
    """A string literal of exactly this name."""
    return '"' + "".join(_escaped(byte) for byte in p4_name.encode()) + '"'


def _escaped(byte: int) -> str:
    return chr(byte) if printable(chr(byte)) == chr(byte) else f"\\{byte:03o}"


def braced(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"
