"""A child that imports PyTorch and says what it has."""

from __future__ import annotations

import ctypes
from multiprocessing.connection import Connection
from pathlib import Path

from .messages import Installation, serve


def loaded_nccl() -> str | None:
    for mapping in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        if "/libnccl.so" in mapping:
            return mapping[mapping.index("/") :]
    return None


def release_of(library: str) -> tuple[int, ...]:
    code = ctypes.c_int()
    ctypes.CDLL(library).ncclGetVersion(ctypes.byref(code))
    return code.value // 10000, code.value // 100 % 100, code.value % 100


def describe(parent: Connection) -> None:
    import torch
    import torch.distributed as dist

    path = loaded_nccl()
    nccl = None
    if dist.is_available() and dist.is_nccl_available():
        # PyTorch may name the release that it was compiled against, not the one that it loaded.
        nccl = release_of(path) if path else tuple(torch.cuda.nccl.version()[:3])
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [torch.cuda.get_device_name(index) for index in range(gpu_count)]
    parent.send(Installation(str(torch.__version__), torch.version.cuda, gpus, nccl, path))


def main() -> int:
    return serve(describe)
