"""A tenant's ranks, seen from the check: starting them, and stepping them through the phases."""

from __future__ import annotations

import re
import signal
import time
from typing import Mapping

from .child import IMPORT_PATIENCE_S, Child, python_command
from .daemons import Daemons
from .messages import Assignment, Progress
from .plan import HOSTS, Mode, Phase
from .results import TenantResult

# A tenant that is slow goes on, and only one that gets no further for this long has hung.
HANG_PATIENCE_S = 40
EXCERPT_LINES = 10
# For a rank to write its stacks, or its own side of its peer's error.
LAST_WORDS_S = 0.5


def excerpt(log: str) -> list[str]:
    """Where a rank crashed or hung, or else its last words."""
    for heading in "Current thread", "Fatal Python error":
        if heading in log:
            stack = log[log.index(heading) :].partition("\nExtension modules")[0]
            return stack.splitlines()[:EXCERPT_LINES]
    return [line for line in log.splitlines() if line and "NCCL INFO" not in line][-EXCERPT_LINES:]


class Tenant:
    def __init__(self, result: TenantResult) -> None:
        self.result = result
        self.ranks: list[Child] = []
        self.phase = Phase.WARM_UP
        self.answers: dict[int, Progress] = {}
        self.imported: set[int] = set()
        self.heard_at = time.monotonic()

    def start(
        self, daemons: Daemons, mode: Mode, environment: Mapping[str, str], devices: list[str]
    ) -> None:
        name = self.result.name
        launcher = [] if mode is Mode.BARE else [*daemons.tactus, "run", "--job", name, "--"]
        for rank, host in enumerate(HOSTS):
            # NCCL refuses two ranks on one GPU only if their hosts' ids are the same.
            variables = {**environment, "NCCL_HOSTID": host, "TACTUS_AGENT": daemons.socket(host)}
            log = daemons.folder / f"{name}-{rank}.log"
            self.ranks.append(Child([*launcher, *python_command("rank")], variables, log))
            store_path = str(daemons.folder / f"{name}.store")
            self.ranks[rank].send(Assignment(name, rank, devices[rank], store_path))

    def takes_part_in(self, phase: Phase) -> bool:
        return not self.result.error and (phase is not Phase.CAPTURE or self.result.graphed)

    def begin(self, phase: Phase, steps: int) -> None:
        self.phase, self.answers = phase, {}
        self.heard_at = time.monotonic()
        for rank in self.ranks:
            rank.send((phase, steps))

    def awaited(self) -> list[int]:
        """The ranks that have yet to finish the phase."""
        ranks = [] if self.result.error else range(len(self.ranks))
        return [rank for rank in ranks if rank not in self.answers or self.is_exiting(rank)]

    def is_exiting(self, rank: int) -> bool:
        return self.phase is Phase.EXIT and self.ranks[rank].wait(0) != 0

    def poll(self) -> None:
        for rank in self.awaited():
            if error := self.hear(rank):
                self.fail(rank, f"rank {rank}: {error}")
                return
        importing = [rank for rank in self.awaited() if rank not in self.imported]
        patience_s = IMPORT_PATIENCE_S if importing else HANG_PATIENCE_S
        if self.awaited() and time.monotonic() > self.heard_at + patience_s:
            stuck = importing or self.awaited()
            self.fail(stuck[0], f"ranks {stuck} got no further in {patience_s} s")

    def hear(self, rank: int) -> str | None:
        """Takes in what a rank has sent. Returns its error, if it has failed."""
        child = self.ranks[rank]
        if rank in self.answers:
            return child.ending() if child.wait(0) else None
        while rank not in self.answers and child.connection.poll():
            message = child.receive()
            if isinstance(message, str):
                return message.splitlines()[0]
            if isinstance(message, Progress):
                self.answers[rank] = message
            self.imported.add(rank)
            self.heard_at = time.monotonic()
        return None

    def fail(self, rank: int, error: str) -> None:
        """Stops the tenant, and quotes that rank's log."""
        for child in self.ranks:
            child.process.send_signal(signal.SIGUSR1)
        time.sleep(LAST_WORDS_S)
        self.stop()
        self.result.failed_phase = self.phase
        self.result.error = error
        self.result.log_excerpt = excerpt(self.ranks[rank].output())

    def stop(self) -> None:
        for child in self.ranks:
            child.stop()
            if network := re.search(r"NCCL INFO Using network (\S+)", child.output()):
                self.result.network = network[1]
