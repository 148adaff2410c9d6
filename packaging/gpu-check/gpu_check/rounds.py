"""Runs one round. A tenant that fails or hangs is stopped, and the other goes on."""

from __future__ import annotations

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Mapping

from .daemons import Daemons
from .environment import on_own_transport
from .plan import HOSTS, LIMIT_BPS, MAX_SHARED_S, MIN_SHARED_STEPS, PAUSE_S, STEPS, Mode, Phase
from .programs import Programs
from .results import PhaseResult, RoundResult
from .tenant import Tenant

POLL_S = 0.05
STATUS_INTERVAL_S = 1
# The scheduler's counts are up to half a second old. Where they differ, they get longer.
MIN_SETTLE_S = 0.7
MAX_SETTLE_S = 3
# For a limit to reach the ranks.
LIMIT_DELAY_S = 0.3


@dataclass
class Stage:
    """What every round runs on."""

    programs: Programs
    environment: Mapping[str, str]
    devices: list[str]
    # Chosen in the first round and then kept, so that the rounds' losses can be compared.
    shared_steps: int = 0

    @property
    def has_nccl(self) -> bool:
        return self.devices != ["cpu"]

    def devices_of(self, tenant_index: int) -> list[str]:
        places = range(tenant_index * len(HOSTS), (tenant_index + 1) * len(HOSTS))
        return [self.devices[place % len(self.devices)] for place in places]

    def steps_of(self, phase: Phase, tenants: list[Tenant]) -> int:
        if phase is not Phase.SHARED:
            return STEPS.get(phase, 0)
        if not self.shared_steps:
            warm_ups = (tenant.result.phases[Phase.WARM_UP].ranks[0] for tenant in tenants)
            step_s = max(median(warm_up.steps_s) for warm_up in warm_ups)
            affordable = int(MAX_SHARED_S / (step_s + PAUSE_S))
            self.shared_steps = max(MIN_SHARED_STEPS, min(affordable, STEPS[phase]))
        return self.shared_steps


def note_reasons(daemons: Daemons, tenants: list[Tenant]) -> None:
    jobs = daemons.jobs()
    for tenant in tenants:
        job = jobs.get(tenant.result.name, {})
        reason = job.get("left_alone_because")
        if reason and reason not in tenant.result.not_paced_because:
            tenant.result.not_paced_because.append(reason)
            tenant.result.bypasses.append(job["bypass"])


def await_tenants(tenants: list[Tenant], sampled: Daemons | None) -> None:
    """With `sampled`, also asks the scheduler now and then why a tenant is not paced."""
    sampled_at = time.monotonic()
    while any(tenant.awaited() for tenant in tenants):
        time.sleep(POLL_S)
        for tenant in tenants:
            tenant.poll()
        is_shared = all(tenant.awaited() for tenant in tenants)
        if sampled and is_shared and time.monotonic() > sampled_at + STATUS_INTERVAL_S:
            note_reasons(sampled, tenants)
            sampled_at = time.monotonic()


def record_phase(daemons: Daemons, tenants: list[Tenant], is_counted: bool) -> None:
    deadline = time.monotonic() + MAX_SETTLE_S
    time.sleep(MIN_SETTLE_S if is_counted else 0)
    while True:
        jobs = daemons.jobs()
        is_settled = True
        for tenant in tenants:
            ranks = [tenant.answers[rank] for rank in range(len(HOSTS))]
            job = jobs.get(tenant.result.name, {})
            tenant.result.phases[tenant.phase] = PhaseResult(ranks, job)
            is_settled &= job.get("collectives") == ranks[0].count.collectives
        if is_settled or not is_counted or time.monotonic() > deadline:
            return
        time.sleep(MIN_SETTLE_S)


def run_phase(
    phase: Phase, steps: int, mode: Mode, daemons: Daemons, tenants: list[Tenant]
) -> None:
    if phase is Phase.LIMITED and mode is Mode.ACTIVE:
        for tenant in tenants:
            daemons.limit(tenant.result.name, LIMIT_BPS)
        time.sleep(LIMIT_DELAY_S)
    for tenant in tenants:
        tenant.begin(phase, steps)
    await_tenants(tenants, daemons if phase is Phase.SHARED and mode is Mode.ACTIVE else None)


def run_round(result: RoundResult, stage: Stage, folder: Path) -> None:
    """Fills `result` as it goes, so that an interruption keeps what was measured."""
    mode = result.round.mode
    environment = stage.environment
    if result.round.own_transport:
        environment = on_own_transport(environment)
    daemons = Daemons(stage.programs, stage.environment, folder)
    tenants = [Tenant(each) for each in result.tenants]
    with ExitStack() as stack:
        stack.callback(daemons.stop)
        daemons.start(mode)
        for index, tenant in enumerate(tenants):
            stack.callback(tenant.stop)
            tenant.start(daemons, mode, environment, stage.devices_of(index))
        for phase in Phase:
            if present := [tenant for tenant in tenants if tenant.takes_part_in(phase)]:
                run_phase(phase, stage.steps_of(phase, present), mode, daemons, present)
                finished = [tenant for tenant in present if not tenant.result.error]
                record_phase(daemons, finished, stage.has_nccl and mode is not Mode.BARE)
        result.status = daemons.status()
        result.daemon_deaths = daemons.deaths()
