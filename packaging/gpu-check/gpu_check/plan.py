"""What the check runs: the tenants, the link between their hosts, the rounds and their phases."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

TENANTS = ("ddp", "fsdp")
# Each tenant has one rank on each.
HOSTS = ("h0", "h1")
# Slow enough that a step waits for the network, and not for its turn on the shared GPU.
LINK_BPS = 1_000_000_000
# Both tenants fit on the link at this rate, so nothing else holds them back.
LIMIT_BPS = 250_000_000
# Stands for compute, which ranks on one GPU cannot do at once. A step alone takes about 140 ms.
PAUSE_S = 0.17


class Mode(str, Enum):
    BARE = "without Tactus"
    OBSERVE = "observed"
    ACTIVE = "active"


class Phase(str, Enum):
    """Both tenants go through these together, and rest between them while counts are read."""

    WARM_UP = "warm-up"
    CAPTURE = "capture"
    SHARED = "shared"  # with pauses, so that the tenants can be staggered
    LIMITED = "limited"  # without pauses, and in the active mode under LIMIT_BPS
    EXIT = "exit"


# PyTorch asks for 11 eager steps before DDP is captured: it times the first ten on the host.
STEPS = {Phase.WARM_UP: 11, Phase.SHARED: 30, Phase.LIMITED: 5}
# Where steps are slow, the shared phase has fewer, so that every round still runs.
MAX_SHARED_S = 15
MIN_SHARED_STEPS = 5


@dataclass(frozen=True)
class Round:
    """One start of the daemons and of both tenants."""

    mode: Mode
    graphs: bool = False
    own_transport: bool = False

    def __str__(self) -> str:
        transport = " on tcp" if self.own_transport else ""
        return f"{'graphs' if self.graphs else 'eager'}, {self.mode.value}{transport}"


# The most telling come first, in case time runs out.
ROUNDS = (
    *(Round(mode, graphs) for graphs in (False, True) for mode in Mode),
    Round(Mode.ACTIVE, own_transport=True),
)
