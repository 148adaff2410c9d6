"""What the check and its children send each other, over a socket that is the child's stdin.

A rank gets an Assignment. It is then told a phase and a number of steps, and answers with its
Progress, until the last phase. Meanwhile it sends ALIVE whenever it gets further. The probe sends
one Installation. A child that fails sends the error's text in place of its answer.
"""

from __future__ import annotations

import os
import sys
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Callable

ALIVE = None


@dataclass(frozen=True)
class Installation:
    torch: str
    cuda: str | None
    gpus: list[str]
    nccl: tuple[int, ...] | None
    nccl_path: str | None  # None where it is linked into PyTorch


@dataclass(frozen=True)
class Assignment:
    tenant: str
    rank: int
    device: str
    store_path: str


@dataclass(frozen=True)
class Count:
    """Since the process began. The bytes are None where PyTorch does not give them."""

    collectives: int
    collective_bytes: int | None


@dataclass(frozen=True)
class Progress:
    count: Count
    steps_s: list[float]
    losses: list[float]
    parameter_checksum: int


def serve(conversation: Callable[[Connection], None]) -> int:
    """The body of a child."""
    parent = Connection(os.dup(0))
    try:
        conversation(parent)
    except Exception as error:
        traceback.print_exc()
        sys.stderr.flush()
        parent.send(f"{type(error).__name__}: {error}")
        # PyTorch's own clean-up could wait for ever on a peer or on a broken capture.
        os._exit(1)
    return 0
