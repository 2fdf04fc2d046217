"""How every test waits for another process: with a deadline that only a fault reaches."""

import os
import signal
import time

from txtriage_base.management import is_listening


def wait_for(condition, what="a condition to hold", seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)


def wait_until_listening(process, socket):
    wait_for(lambda: is_listening(socket) or process.poll() is not None, f"{socket} to listen")
    assert process.poll() is None, f"{process.args} ended with {process.returncode}"


def pause(process):
    """A child's threads stop one by one, and may still answer after the signal has been sent."""
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
