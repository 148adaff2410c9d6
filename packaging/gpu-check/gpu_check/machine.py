"""Looks the machine over, says what it has, and stops the check where something is missing."""

from __future__ import annotations

import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path

from . import environment
from .child import BUNDLE, IMPORT_PATIENCE_S, Child, python_command
from .daemons import Daemons
from .messages import Installation
from .plan import HOSTS, Mode
from .programs import CannotRunError, Programs, capture
from .report import Report

MIN_NCCL = (2, 27)
# The first with `fully_shard`.
MIN_TORCH = (2, 6)
DOCTOR_PATIENCE_S = 40
GPU_QUERY = "name,driver_version,compute_mode,mig.mode.current,memory.free"


def dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


def torch_release(installation: Installation) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", installation.torch)[:2])


def describe_host(report: Report, programs: Programs) -> None:
    source = ""
    with suppress(OSError):
        source = f" ({(BUNDLE / 'commit').read_text().strip()})"
    runtime = "the bundle's" if programs.loader else "this machine's"
    report.fact("Tactus", f"{programs.version}{source}, on {runtime} C runtime")
    report.fact(
        "system",
        f"Linux {platform.release()}, {' '.join(platform.libc_ver())}, "
        f"{len(os.sched_getaffinity(0))} processors, user {os.geteuid()}",
    )
    free_bytes = environment.free_shm_bytes()
    remedy = ", so NCCL's files are kept elsewhere" if free_bytes < environment.SHM_BYTES else ""
    report.fact("/dev/shm", f"{free_bytes / 1e6:.0f} MB free{remedy}")
    report.fact("variables", environment.telling_variables())
    report.fact("Python", f"{platform.python_version()} ({sys.executable})")
    driver = capture(["nvidia-smi", f"--query-gpu={GPU_QUERY}", "--format=csv,noheader"])
    gpus = driver.stdout.strip().splitlines()
    report.fact("nvidia-smi", "; ".join(dict.fromkeys(gpus)) or "does not run")
    if "Exclusive" in driver.stdout:
        report.note("ranks cannot share a GPU in an exclusive mode; see `nvidia-smi -c DEFAULT`")


def probe_pytorch(report: Report, programs: Programs, folder: Path) -> Installation | str:
    """What PyTorch has, or why that is not known."""
    probe = Child(python_command("probe"), environment.for_jobs(programs), folder / "probe.log")
    is_answered = probe.connection.poll(IMPORT_PATIENCE_S)
    answer = probe.receive() if is_answered else f"no answer in {IMPORT_PATIENCE_S} s"
    probe.stop()
    if not isinstance(answer, Installation):
        report.fact("PyTorch", "does not load")
        return str(answer)
    report.fact("PyTorch", f"{answer.torch}, CUDA {answer.cuda or 'none'}")
    path = answer.nccl_path or "inside PyTorch"
    report.fact("NCCL", f"{dotted(answer.nccl)} ({path})" if answer.nccl else "none")
    report.fact("GPUs", ", ".join(answer.gpus) or "none")
    return answer


def require(installation: Installation | str, needs_gpu: bool) -> Installation:
    if isinstance(installation, str):
        raise CannotRunError(
            f"{sys.executable} cannot import PyTorch ({installation}); "
            "set PYTHON to the Python that has it"
        )
    if needs_gpu:
        require_gpu(installation)
    if torch_release(installation) < MIN_TORCH:
        raise CannotRunError(
            f"PyTorch is {installation.torch}, and the tenants need {dotted(MIN_TORCH)} or later"
        )
    return installation


def require_gpu(installation: Installation) -> None:
    if installation.nccl and installation.nccl < MIN_NCCL:
        raise CannotRunError(
            f"PyTorch loads NCCL {dotted(installation.nccl)}, and Tactus needs {dotted(MIN_NCCL)} "
            "or later; use PyTorch 2.8 or later, or name a newer libnccl.so.2 in LD_PRELOAD"
        )
    if not installation.gpus:
        why = "sees no NVIDIA GPU" if installation.cuda else "was built without CUDA"
        raise CannotRunError(f"there is no GPU to run on: PyTorch {why}; --cpu rehearses without")
    if not installation.nccl:
        raise CannotRunError("this PyTorch was built without NCCL")
    if not os.access("/dev/shm", os.W_OK):
        raise CannotRunError("NCCL needs a writable /dev/shm; mount a tmpfs there")


def consult_doctor(report: Report, programs: Programs, folder: Path) -> bool:
    """Starts the daemons, and returns whether `tactus doctor` finds all well for a rank."""
    variables = environment.for_jobs(programs)
    daemons = Daemons(programs, variables, folder)
    try:
        daemons.start(Mode.ACTIVE)
        report.fact("daemons", f"a scheduler and {len(HOSTS)} agents have started")
        doctor = capture(
            [*daemons.tactus, "doctor", "--scheduler", daemons.endpoint, "--", sys.executable],
            {**variables, "TACTUS_AGENT": daemons.socket(HOSTS[0])},
            DOCTOR_PATIENCE_S,
        )
    finally:
        daemons.stop()
    report.doctor = (doctor.stdout + doctor.stderr).splitlines()
    report.say("\n".join(["\n== tactus doctor", *report.doctor]))
    return doctor.returncode == 0
