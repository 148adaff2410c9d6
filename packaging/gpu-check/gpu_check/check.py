"""The whole check: its flags, its clock, and the order of its parts."""

from __future__ import annotations

import argparse
import re
import shutil
import signal
import sys
import time
import traceback
from contextlib import ExitStack
from pathlib import Path
from types import FrameType

from . import environment, link, machine
from .disagreements import disagreements
from .messages import Installation
from .plan import LINK_BPS, ROUNDS, TENANTS, Mode, Phase, Round
from .programs import CannotRunError, Programs, make_scratch
from .report import Report
from .results import RoundResult, TenantResult
from .rounds import Stage, run_round

PASSED, FAILED, CANNOT_RUN = 0, 1, 2
# Leaves half a minute of the eight to stop what is running and to write the report.
DEFAULT_SECONDS = 450
# Before this release, pinned memory that FSDP uses in a capture is reused under the graph.
MIN_TORCH_FOR_FSDP_GRAPHS = (2, 11)
STOP_SIGNALS = (signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


class Stopped(BaseException):
    """Time is up, or the caller has had enough."""


def stop(number: int, _frame: FrameType | None) -> None:
    ignore_stop_signals()
    raise Stopped("time ran out" if number == signal.SIGALRM else signal.Signals(number).name)


def ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


class Check:
    def __init__(self, report: Report, scratch: Path, on_gpu: bool) -> None:
        self.report = report
        self.scratch = scratch
        self.on_gpu = on_gpu
        self.start = time.monotonic()
        self.graphed: set[str] = set()

    def prepare(self) -> Stage:
        programs = Programs(self.scratch)
        folder = self.scratch / "start"
        folder.mkdir()
        machine.describe_host(self.report, programs)
        try:
            # This comes before the namespace, where CUDA could not create its device files.
            found = machine.probe_pytorch(self.report, programs, folder)
            self.shape_link(programs, isinstance(found, Installation) and bool(found.gpus))
            is_healthy = machine.consult_doctor(self.report, programs, folder)
        finally:
            self.report.keep_logs(folder)
        installation = machine.require(found, self.on_gpu)
        if self.on_gpu and not is_healthy:
            self.report.fail("tactus doctor found a failure")
        self.choose_graphed(installation)
        gpus = [f"cuda:{index}" for index in range(len(installation.gpus))]
        return Stage(programs, environment.for_jobs(programs), gpus if self.on_gpu else ["cpu"])

    def shape_link(self, programs: Programs, has_gpu: bool) -> None:
        rate = f"{LINK_BPS / 1e9:g} Gbit/s for each host"
        if failure := link.shape(programs, has_gpu):
            self.report.fact("link", f"this machine's loopback, unshaped ({failure})")
            self.report.note(
                f"the link is unshaped, but the scheduler is told {rate}: active rounds will "
                "find that out, and are unlikely to be paced"
            )
        else:
            self.report.fact("link", f"a private loopback, shaped to {rate}")

    def choose_graphed(self, installation: Installation) -> None:
        if not self.on_gpu:
            self.report.note("the CPU has neither NCCL nor CUDA graphs, so Tactus counts nothing")
        elif machine.torch_release(installation) < MIN_TORCH_FOR_FSDP_GRAPHS:
            self.graphed = {"ddp"}
            first = machine.dotted(MIN_TORCH_FOR_FSDP_GRAPHS)
            self.report.note(
                f"FSDP cannot be captured in PyTorch {installation.torch}, only from {first}, "
                "so it runs eagerly beside DDP's graph"
            )
        else:
            self.graphed = set(TENANTS)

    def run_rounds(self, stage: Stage) -> None:
        for round_ in ROUNDS:
            if self.graphed or not round_.graphs:
                self.report.say(f"\n== {round_} (at {time.monotonic() - self.start:.0f} s)")
                self.run_one(round_, stage)

    def run_one(self, round_: Round, stage: Stage) -> None:
        folder = self.scratch / re.sub(r"\W+", "-", str(round_).lower())
        folder.mkdir()
        tenants = [TenantResult(name, round_.graphs and name in self.graphed) for name in TENANTS]
        result = RoundResult(round_, tenants)
        self.report.rounds.append(result)
        try:
            run_round(result, stage, folder)
        except Exception as error:
            self.report.say(traceback.format_exc())
            self.report.fail(f"{round_}: {error}")
        finally:
            self.report.show_round(result)
            self.report.keep_logs(folder)
            for text in disagreements(result, self.report.rounds, stage.has_nccl):
                self.report.fail(text)
            self.report.save()
        for tenant in tenants:
            broke_graph = tenant.graphed and tenant.failed_phase in (Phase.CAPTURE, Phase.SHARED)
            if round_.mode is Mode.BARE and broke_graph:
                self.graphed.remove(tenant.name)
                self.report.note(f"{tenant.name} cannot run as a graph here, even without Tactus")


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gpu-check",
        description="Runs PyTorch DDP and FSDP on this machine's GPU, without Tactus and with it.",
        epilog="The exit status is 0 if all agrees, 1 if not, and 2 if the check cannot run here.",
    )
    parser.add_argument(
        "--results",
        metavar="FOLDER",
        type=Path,
        default=Path("gpu-check-results"),
        help="where the report and the logs go (default: %(default)s)",
    )
    parser.add_argument(
        "--seconds",
        metavar="N",
        type=int,
        default=DEFAULT_SECONDS,
        help="when to stop, and report what there is (default: %(default)s)",
    )
    parser.add_argument("--cpu", action="store_true", help="rehearse on the CPU, over gloo")
    flags = parser.parse_args()
    if not 0 < flags.seconds < 2**31:
        parser.error(f"--seconds is {flags.seconds}; give a positive number of seconds")
    return flags


def run(report: Report, flags: argparse.Namespace) -> tuple[int, str]:
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    signal.alarm(flags.seconds)
    with ExitStack() as stack:
        try:
            scratch = make_scratch(flags.results)
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            check = Check(report, scratch, on_gpu=not flags.cpu)
            check.run_rounds(check.prepare())
        except (CannotRunError, OSError) as error:
            return CANNOT_RUN, f"The check cannot run: {error}."
        except Stopped as reason:
            report.fail(f"the check was stopped before its end: {reason}")
        finally:
            ignore_stop_signals()
    if report.failures:
        return FAILED, "The check FAILED."
    return PASSED, "The rehearsal passed." if flags.cpu else "The check passed."


def main() -> int:
    flags = parse_flags()
    try:
        report = Report(flags.results)
    except OSError as error:
        print(f"gpu-check: {error}; name a writable folder with --results", file=sys.stderr)
        return CANNOT_RUN
    status, conclusion = run(report, flags)
    report.close(conclusion)
    return status
