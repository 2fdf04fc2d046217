"""What a process prints: into its log, and the end of it into memory, for when the disk is full."""

import os
import select
import threading
from contextlib import suppress

TAIL_BYTES = 16384
PIPE_BYTES = 65536


class Output:
    """Owns both descriptors, and closes them when the pipe's last writer has gone."""

    def __init__(self, pipe: int, log: int) -> None:
        os.set_blocking(pipe, False)
        self._pipe, self._log = pipe, log
        self._tail = b""
        self._is_open = True
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, daemon=True).start()

    def tail(self) -> str:
        """The end of all that was printed before this call."""
        with self._lock:
            if self._is_open:
                self._copy()
            return self._tail.decode(errors="replace")

    def _follow(self) -> None:
        readable = select.poll()
        readable.register(self._pipe, select.POLLIN)
        while self._is_open:
            readable.poll()
            with self._lock:
                if not self._copy():
                    self._is_open = False
                    os.close(self._pipe)
                    os.close(self._log)

    def _copy(self) -> bool:
        """Returns whether more may come."""
        try:
            printed = os.read(self._pipe, PIPE_BYTES)
        except BlockingIOError:
            return True
        self._tail = (self._tail + printed)[-TAIL_BYTES:]
        with suppress(OSError):
            os.write(self._log, printed)
        return bool(printed)
