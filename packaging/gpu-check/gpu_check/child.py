"""Processes that write to a log, and that cannot outlive the check."""

from __future__ import annotations

import ctypes
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Mapping, Sequence

BUNDLE = Path(__file__).resolve().parent.parent
PR_SET_PDEATHSIG = 1
# A process that is stuck in the GPU's driver ignores even SIGKILL.
STOP_PATIENCE_S = 2
# For a child to import PyTorch, perhaps from a network file system.
IMPORT_PATIENCE_S = 150

libc = ctypes.CDLL(None, use_errno=True)


def python_command(role: str) -> list[str]:
    return [sys.executable, "-u", str(BUNDLE), f"--as-{role}"]


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self.log = log
        self.connection, theirs = Pipe()
        with theirs, log.open("wb") as output:
            self.process = subprocess.Popen(
                command,
                env=environment,
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                # The check has one thread, which makes this safe.
                preexec_fn=lambda: libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL),  # noqa: PLW1509
            )

    def send(self, message: object) -> None:
        """If the child has gone, receive() says how."""
        with suppress(OSError):
            self.connection.send(message)

    def receive(self) -> object:
        """Its next message, or the text of how it ended."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self.wait(STOP_PATIENCE_S)
            return self.ending()

    def wait(self, seconds: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(seconds, 0))
        return self.process.returncode

    def ending(self) -> str:
        status = self.process.poll()
        if status is None:
            return "did not exit"
        if status < 0:
            return f"died of signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"

    def stop(self, first: signal.Signals = signal.SIGKILL) -> None:
        for each in first, signal.SIGKILL:
            self.process.send_signal(each)
            self.wait(STOP_PATIENCE_S)

    def output(self) -> str:
        return self.log.read_text(errors="replace")
