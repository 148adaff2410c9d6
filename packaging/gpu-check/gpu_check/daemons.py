"""A scheduler, and an agent for each host, reached through files in one folder."""

from __future__ import annotations

import json
import signal
import time
from pathlib import Path
from typing import Any, Mapping

from .child import Child
from .plan import HOSTS, LINK_BPS, Mode
from .programs import CannotRunError, Programs, capture

START_PATIENCE_S = 15
FABRIC = f"""fabric:
  leaf_spine: {{leaves: 1, hosts_per_leaf: {len(HOSTS)}, spines: 0, host_link: {LINK_BPS}bps}}
"""


class Daemons:
    def __init__(self, programs: Programs, environment: Mapping[str, str], folder: Path) -> None:
        self.tactus = programs.command("tactus")
        self.environment = environment
        self.folder = folder
        self.endpoint = f"ipc://{folder}/scheduler"
        self.children: dict[str, Child] = {}

    def start(self, mode: Mode) -> None:
        fabric = self.folder / "fabric.yaml"
        fabric.write_text(FABRIC)
        # Only this user can enter the folder, and a container may hide which user that is.
        self.spawn(
            "scheduler",
            f"scheduler --listen {self.endpoint} --fabric {fabric} --record {self.folder}/recording"
            f" --insecure --mode {'active' if mode is Mode.ACTIVE else 'observe'}",
        )
        for host in HOSTS:
            # The machine's own NICs and release file have nothing to do with these hosts.
            self.spawn(
                f"agent-{host}",
                f"agent --scheduler {self.endpoint} --host {host} --socket {self.socket(host)}"
                f" --sysfs {self.folder} --release-file {self.folder}/release",
            )
        deadline = time.monotonic() + START_PATIENCE_S
        while self.status().get("agents") != len(HOSTS):
            if self.deaths() or time.monotonic() > deadline:
                logs = "".join(child.output() for child in self.children.values())
                raise CannotRunError(f"the scheduler and its agents did not start:\n{logs}")
            time.sleep(0.1)

    def spawn(self, name: str, words: str) -> None:
        log = self.folder / f"{name}.log"
        self.children[name] = Child([*self.tactus, *words.split()], self.environment, log)

    def socket(self, host: str) -> str:
        return str(self.folder / host)

    def status(self) -> dict[str, Any]:
        """Empty if the scheduler does not answer."""
        command = [*self.tactus, "status", "--json", "--scheduler", self.endpoint]
        answer = capture(command, self.environment)
        return dict(json.loads(answer.stdout)) if answer.returncode == 0 else {}

    def jobs(self) -> dict[str, dict[str, Any]]:
        return {job["name"]: job for job in self.status().get("jobs", [])}

    def limit(self, job: str, rate_bps: int) -> None:
        """The job's status shows whether this took effect."""
        words = ["ctl", "limit", job, f"{rate_bps}bps", "--scheduler", self.endpoint]
        capture([*self.tactus, *words], self.environment)

    def deaths(self) -> list[str]:
        children = self.children.items()
        return [f"{name} {each.ending()}" for name, each in children if each.wait(0) is not None]

    def stop(self) -> None:
        # The scheduler goes last, so that the agents do not warn of its absence.
        for child in reversed(self.children.values()):
            child.stop(signal.SIGTERM)
