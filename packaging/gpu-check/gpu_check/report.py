"""Prints what the check finds as it goes, and keeps it in report.txt, report.json and logs.zip."""

from __future__ import annotations

import dataclasses
import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from .plan import LIMIT_BPS
from .results import RoundResult
from .tables import round_table, summary_table

# Each pattern's group leaves out the time and the process, so that repeats can be counted.
WARNINGS = re.compile(
    r"(NCCL WARN .*)"
    r"|^(tactus run: warning: .*)"
    r"|^\S+Z (warning .*)"  # the daemons
    r"|\[[WE]\d{3,4} [\d:.]+ (\S+\] .*)"  # PyTorch's C++
    r"|(\w*Warning: .*)"
    r"|(ERROR: ld\.so: .*)",
    re.MULTILINE,
)
# The summary repeats only so many, so that it stays in view.
MAX_REPEATED_WARNINGS = 10
LEGEND = f"""\
COLLECTIVES and BYTES are PyTorch's own counts. STEP MS and HELD S are from the phase in which the
tenants share the link. LIMITED is Mbit/s from each host under a limit of {LIMIT_BPS / 1e6:.0f}.
LOSSES compares every loss, and the parameters, with those of the run without Tactus."""


class Report:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.text = (folder / "report.txt").open("w", buffering=1, encoding="utf-8")
        zipfile.ZipFile(folder / "logs.zip", "w").close()
        self.facts: dict[str, str] = {}
        self.doctor: list[str] = []
        self.rounds: list[RoundResult] = []
        self.notes: list[str] = []
        self.failures: list[str] = []
        # Where each was seen.
        self.warnings: dict[str, list[str]] = {}
        self.conclusion = "unfinished"
        self.save()

    def say(self, text: str = "") -> None:
        # A path or a log may hold what this locale cannot print.
        text = text.encode("ascii", "backslashreplace").decode()
        print(text, file=self.text)
        # The files are worth finishing even if the terminal has gone.
        with suppress(OSError):
            print(text, flush=True)

    def fact(self, topic: str, text: str) -> None:
        self.facts[topic] = text
        self.say(f"{topic:<10} {text}")

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.say(f"note: {text}")

    def fail(self, text: str) -> None:
        self.failures.append(text)
        self.say(f"FAILED: {text}")

    def keep_logs(self, folder: Path) -> None:
        """Archives a folder's logs and recording, and prints those of its warnings that are new."""
        with zipfile.ZipFile(self.folder / "logs.zip", "a", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted([*folder.glob("*.log"), *folder.glob("recording*")]):
                archive.write(file, f"{folder.name}/{file.name}")
        for log in sorted(folder.glob("*.log")):
            for match in WARNINGS.finditer(log.read_text(errors="replace")):
                self.warn(next(filter(None, match.groups())), f"{folder.name}/{log.name}")

    def warn(self, text: str, place: str) -> None:
        if text not in self.warnings:
            self.say(f"warning: {place}: {text}")
        self.warnings.setdefault(text, []).append(place)

    def show_round(self, result: RoundResult) -> None:
        self.say(round_table(result))
        for tenant in result.tenants:
            for reason in tenant.not_paced_because:
                self.note(f"{result.round}: {tenant.name} was at times not paced: {reason}")
            if tenant.log_excerpt:
                self.say("\n  | ".join([f"From {tenant.name}'s log:", *tenant.log_excerpt]))
        for job in result.status.get("jobs", []):
            if chunks := job["unpaced_chunks"]:
                self.note(f"{result.round}: {chunks} chunks of {job['name']} went unpaced")
        for kind, count in result.status.get("dropped", {}).items():
            if count:
                self.warn(f"the scheduler dropped {count} ({kind})", str(result.round))

    def close(self, conclusion: str) -> None:
        self.conclusion = conclusion
        self.save()
        if self.rounds:
            self.say(f"\n== Summary\n{summary_table(self.rounds)}\n{LEGEND}\n")
            for text, places in list(self.warnings.items())[:MAX_REPEATED_WARNINGS]:
                self.say(f"warning ({len(places)}x, first in {places[0]}): {text}")
            if len(self.warnings) > MAX_REPEATED_WARNINGS:
                self.say(f"{len(self.warnings) - MAX_REPEATED_WARNINGS} more warnings are above")
            for text in self.notes:
                self.say(f"note: {text}")
            for text in self.failures:
                self.say(f"FAILED: {text}")
        self.say(f"\n{conclusion}\nThe report and the logs are in {self.folder}")
        self.text.close()

    def save(self) -> None:
        whole = {
            "verdict": self.conclusion,
            "failures": self.failures,
            "notes": self.notes,
            "warnings": self.warnings,
            "machine": self.facts,
            "doctor": self.doctor,
            "rounds": [dataclasses.asdict(result) for result in self.rounds],
        }
        # Python would write a loss that is not finite as a bare word, which is not JSON.
        valid = json.loads(json.dumps(whole), parse_constant=str)
        (self.folder / "report.json").write_text(json.dumps(valid, indent=1) + "\n")
