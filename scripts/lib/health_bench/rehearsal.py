"""Drives one `tactus testbed --keep` as an operator would: by its input, `status` and `ctl`."""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, Iterator

Json = Dict[str, Any]

START_TIMEOUT_S = 180
ANSWER_TIMEOUT_S = 30


class RehearsalError(Exception):
    """The cluster failed, so nothing was measured."""


@dataclass(frozen=True)
class Iterations:
    count: int
    mean_ms: float | None


class Rehearsal:
    def __init__(self, tactus: Path, process: subprocess.Popen[bytes], log: Path) -> None:
        self.tactus = tactus
        self.process = process
        self.log = log
        self.endpoint = ""

    def failure(self, what: str) -> RehearsalError:
        return RehearsalError(f"{what}; see {self.log}")

    def read_line(self, timeout_s: float = ANSWER_TIMEOUT_S) -> str:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], timeout_s)[0]:
            raise self.failure("the testbed did not answer")
        line = self.process.stdout.readline()
        if not line:
            raise self.failure("the testbed has ended")
        return line.decode().strip()

    def await_greeting(self) -> None:
        while not (line := self.read_line(START_TIMEOUT_S)).startswith("Ready"):
            if line.startswith("export TACTUS_SCHEDULER="):
                self.endpoint = line.partition("=")[2].strip("'")

    def instruct(self, instruction: str) -> str:
        """Returns the first line of the answer."""
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{instruction}\n".encode())
        return self.read_line()

    def iterations(self, job_count: int) -> dict[str, Iterations]:
        """What each job has completed since the last call, by its own ranks' clocks."""
        lines = [self.instruct("iterations"), *(self.read_line() for _ in range(job_count - 1))]
        jobs = {}
        for line in lines:
            match = re.fullmatch(r'job "(.*)": (\d+) iterations?(?: of (.*) ms)?', line)
            if not match:
                raise self.failure(f"the testbed answered `iterations` with: {line}")
            jobs[match[1]] = Iterations(int(match[2]), float(match[3]) if match[3] else None)
        return jobs

    def ask(self, *words: str) -> str:
        command = [str(self.tactus), *words, "--scheduler", self.endpoint]
        outcome = subprocess.run(
            command, env=environment(), capture_output=True, text=True, check=False
        )
        if outcome.returncode != 0:
            raise self.failure(f"`tactus {words[0]}` failed: {outcome.stderr.strip()}")
        return outcome.stdout

    def status(self) -> Json:
        status: Json = json.loads(self.ask("status", "--json"))
        return status


def environment() -> dict[str, str]:
    """The user's own keys and settings have no place in a benchmark of the defaults."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TACTUS_")}


@contextlib.contextmanager
def start(tactus: Path, arguments: list[str], folder: Path) -> Iterator[Rehearsal]:
    """Leaves the scheduler's log and recording in the folder."""
    log = folder / "log"
    recording = folder / "recording"
    folder.mkdir(parents=True, exist_ok=True)
    recording.unlink(missing_ok=True)
    command = [str(tactus), "testbed", *arguments, "--record", str(recording)]
    pipe = subprocess.PIPE
    with log.open("w") as errors, subprocess.Popen(
        command, bufsize=0, stdin=pipe, stdout=pipe, stderr=errors, env=environment()
    ) as process:
        try:
            rehearsal = Rehearsal(tactus, process, log)
            rehearsal.await_greeting()
            yield rehearsal
        finally:
            process.terminate()


def ticks(duration_s: float, interval_s: float) -> Iterator[None]:
    """Yields at each interval, and last when the time is up. A slow caller misses some."""
    end = time.monotonic() + duration_s
    while (left_s := end - time.monotonic()) > 0:
        time.sleep(left_s % interval_s)
        yield
