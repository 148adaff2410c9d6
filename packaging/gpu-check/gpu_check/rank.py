"""A child that is one rank of a tenant. It knows nothing of Tactus."""

from __future__ import annotations

import faulthandler
import random
import signal
import time
from multiprocessing.connection import Connection

from .messages import ALIVE, Assignment, Progress, serve
from .plan import PAUSE_S, Phase

# Without it, tenants that happen to start out of step would stay so, with Tactus or without.
PAUSE_JITTER = 0.2


def train(parent: Connection) -> None:
    # Imported here, so that a failure to import is reported like any other.
    from .counts import Counter
    from .training import Training

    parent.send(ALIVE)
    assignment: Assignment = parent.recv()
    training = Training(assignment)
    parent.send(ALIVE)
    counter = Counter()
    pauses = random.Random(assignment.tenant)
    phase = None
    while phase is not Phase.EXIT:
        phase, steps = parent.recv()
        if phase is Phase.CAPTURE:
            with counter.capturing():
                training.capture()
        steps_s, losses = [], []
        for _ in range(steps):
            if phase is Phase.SHARED:
                time.sleep(PAUSE_S * pauses.uniform(1 - PAUSE_JITTER, 1 + PAUSE_JITTER))
            start = time.monotonic()
            losses.append(training.step())
            steps_s.append(time.monotonic() - start)
            parent.send(ALIVE)
        count = counter.read(training.replays)
        parent.send(Progress(count, steps_s, losses, training.parameter_checksum()))
    training.close()


def main() -> int:
    # The log gets every thread's stack on a crash, and before a rank that hangs is killed.
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    return serve(train)
