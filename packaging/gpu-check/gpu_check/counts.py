"""The collectives that a rank has run, as PyTorch counts them.

The number is the process group's sequence number, which rises with each collective that Python
issues: once for one that is captured, and not at all for its replays. The bytes are from the
flight recorder.
"""

from __future__ import annotations

import math
import pickle
from contextlib import contextmanager, suppress
from typing import Any, Iterator

import torch
import torch.distributed as dist

from .messages import Count

ELEMENT_BYTES = {"Byte": 1, "Int": 4, "Float": 4, "Long": 8}
RECORDERS: list[tuple[str, dict[str, str]]] = [
    ("_dump_nccl_trace", {}),  # ProcessGroupNCCL
    ("_dump_fr_trace", {"backend": "nccl2"}),  # ProcessGroupNCCL2, the default in PyTorch 2.16
    ("_dump_fr_trace", {}),  # gloo
]


def issued() -> int:
    return int(dist.group.WORLD._get_sequence_number_for_group())


def buffer_bytes(entry: dict[str, Any]) -> int:
    """The larger of input and output, as Tactus counts an all-gather or a reduce-scatter."""
    return max(
        sum(
            math.prod(shape) * ELEMENT_BYTES[element]
            for shape, element in zip(entry[f"{side}_sizes"], entry[f"{side}_dtypes"])
        )
        for side in ("input", "output")
    )


def recorded_bytes() -> list[int]:
    """Of each collective in the flight recorder. Its interface is private, and may change."""
    for name, arguments in RECORDERS:
        with suppress(AttributeError, KeyError, TypeError):
            dump = getattr(torch._C._distributed_c10d, name)(includeStackTraces=False, **arguments)
            if entries := pickle.loads(dump)["entries"]:
                return [buffer_bytes(entry) for entry in entries]
    return []


def eager_count() -> Count:
    sizes = recorded_bytes()
    return Count(issued(), sum(sizes) if len(sizes) == issued() else None)


class Counter:
    """After a capture, the rank may only replay."""

    def __init__(self) -> None:
        self.before_capture: Count | None = None
        self.graph_collectives = 0
        self.graph_bytes = 0

    @contextmanager
    def capturing(self) -> Iterator[None]:
        self.before_capture = eager_count()
        sizes = recorded_bytes()
        yield
        self.graph_collectives = issued() - self.before_capture.collectives
        # The flight recorder skips what is captured, but the step before had the same collectives.
        self.graph_bytes = sum(sizes[len(sizes) - self.graph_collectives :])

    def read(self, replays: int) -> Count:
        if self.before_capture is None:
            return eager_count()
        eager_bytes = self.before_capture.collective_bytes
        return Count(
            self.before_capture.collectives + replays * self.graph_collectives,
            None if eager_bytes is None else eager_bytes + replays * self.graph_bytes,
        )
