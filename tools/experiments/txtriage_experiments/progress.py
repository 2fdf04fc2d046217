"""Shows which step a long command is at: a live bar on a terminal, and plain lines in a log."""

from types import TracebackType
from typing import Self

from rich import progress
from rich.console import Console


class Progress:
    def __init__(self, *, quiet: bool = False) -> None:
        self.prefix = ""  # Says which of several runs the steps belong to.
        self._console = Console(stderr=True, quiet=quiet)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=2,  # Drawing takes CPU time from the measurement.
            disable=not self._console.is_terminal,
        )

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def step(self, description: str, total: float | None = None) -> None:
        description = self.prefix + description
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(description, total=total)
        if not self._console.is_terminal:
            self._console.print(description, markup=False, highlight=False)

    def advance(self, amount: float) -> None:
        for task in self._bar.task_ids:
            self._bar.advance(task, amount)
