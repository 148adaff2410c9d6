"""The variables that make NCCL take ranks on one GPU for separate hosts, joined by loopback.

Any other NCCL variable of the caller's is passed on. NCCL's defaults for cuMem, NVLS and buffer
registration stay: it uses NVLS only among the GPUs of one host, and registers buffers only with a
network that has GPUDirect.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
from pathlib import Path
from typing import Mapping

from .plan import HOSTS, LINK_BPS, TENANTS
from .programs import Programs

# NCCL takes 34 MB for each rank.
SHM_BYTES = 48_000_000 * len(TENANTS) * len(HOSTS)

SETTINGS = {
    "NCCL_NET": "Socket",
    "NCCL_SOCKET_IFNAME": "=lo",
    "NCCL_SOCKET_FAMILY": "AF_INET",
    "NCCL_IB_DISABLE": "1",
    # An NVLink fabric would join the hosts again, behind the network's back.
    "NCCL_MNNVL_ENABLE": "0",
    "NCCL_NET_PLUGIN": "none",
    "NCCL_PROFILER_PLUGIN": "none",
    "NCCL_TUNER_PLUGIN": "none",
    "NCCL_DEBUG": "INFO",
    "NCCL_DEBUG_SUBSYS": "INIT,BOOTSTRAP,ENV,NET,GRAPH",
    "GLOO_SOCKET_IFNAME": "lo",
    # PyTorch's manual asks for this before a capture. The check finds hangs itself.
    "TORCH_NCCL_ASYNC_ERROR_HANDLING": "0",
    "TORCH_FR_BUFFER_SIZE": "10000",
    # With this, cuBLAS gives the same bits on any stream.
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "OMP_NUM_THREADS": "1",
}
DROPPED_PREFIXES = ("TACTUS_", "NCCL_DEBUG_FILE", "NCCL_COMM_ID", "TORCH_NCCL_TRACE_BUFFER_SIZE")
TELLING_PREFIXES = ("NCCL_", "TORCH_", "PYTORCH_", "CUDA_VISIBLE_", "CUDA_MPS_", "LD_")


def inherited() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in SETTINGS and not name.startswith(DROPPED_PREFIXES)
    }


def telling_variables() -> str:
    names = sorted(name for name in inherited() if name.startswith(TELLING_PREFIXES))
    return " ".join(f"{name}={os.environ[name]}" for name in names) or "none"


def free_shm_bytes() -> int:
    return shutil.disk_usage("/dev/shm").free if os.access("/dev/shm", os.W_OK) else 0


def is_torch_compiled() -> bool:
    torch = importlib.util.find_spec("torch")
    folder = Path(torch.origin).parent if torch and torch.origin else Path()
    return Path(importlib.util.cache_from_source(str(folder / "_dynamo/__init__.py"))).exists()


def for_jobs(programs: Programs) -> dict[str, str]:
    variables = {**inherited(), **SETTINGS}
    if free_shm_bytes() < SHM_BYTES:
        preloads = [str(programs.roomy_shm), variables.get("LD_PRELOAD")]
        variables["LD_PRELOAD"] = ":".join(filter(None, preloads))
    # PyTorch fails to import if it cannot name its user, or make its cache under that name.
    variables.setdefault("USER", "gpu-check")
    variables["TORCHINDUCTOR_CACHE_DIR"] = str(programs.scratch / "inductor")
    variables["TORCH_FR_DUMP_TEMP_FILE"] = str(programs.scratch / "flight-recorder-")
    # Installed read-only and without bytecode, it would be compiled anew by every rank.
    if not is_torch_compiled():
        variables["PYTHONPYCACHEPREFIX"] = str(programs.scratch / "bytecode")
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return variables


def on_own_transport(variables: Mapping[str, str]) -> dict[str, str]:
    others = {name: value for name, value in variables.items() if name != "NCCL_NET"}
    return {**others, "TACTUS_TRANSPORT": "tcp", "TACTUS_TCP_SPEED": f"{LINK_BPS}bps"}
