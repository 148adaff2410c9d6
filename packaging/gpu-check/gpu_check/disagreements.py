"""Finds every disagreement in a round's results. Each is one sentence."""

from __future__ import annotations

import math
from typing import Iterator

from .plan import LIMIT_BPS, STEPS, Mode, Phase, Round
from .results import RoundResult, TenantResult

# A token bucket starts with some credit, and each collective's last chunks are not held.
MAX_RATE_RATIO = 1.25
# Of the limit, or of the rate without Tactus if that is less. Below it, holding idles the link.
MIN_RATE_RATIO = 0.5

# The scheduler can pace such a job, and has chosen not to.
SOUND_BYPASSES = {"no_traffic", "capacity_unconfirmed", "measured_harm", "expected_harm"}


def check_training(tenant: TenantResult) -> Iterator[str]:
    """Agreement would prove nothing about a job that had not trained, or had not communicated."""
    collectives = 0
    for phase, result in tenant.phases.items():
        first, *others = result.ranks
        if any(rank.count != first.count for rank in others):
            yield f"in {phase.value}, its ranks counted {[rank.count for rank in result.ranks]}"
        if phase in STEPS and first.count.collectives <= collectives:
            yield f"PyTorch counted no collective in {phase.value}"
        collectives = first.count.collectives
        if first.losses and not -math.inf < first.losses[-1] < first.losses[0]:
            yield f"its loss went from {first.losses[0]} to {first.losses[-1]} in {phase.value}"


def check_against(tenant: TenantResult, baseline: TenantResult) -> Iterator[str]:
    for phase, result in tenant.phases.items():
        if phase not in baseline.phases:
            return
        for rank, (ours, bare) in enumerate(zip(result.ranks, baseline.phases[phase].ranks)):
            where = f"in {phase.value}, rank {rank}"
            for step, (loss, bare_loss) in enumerate(zip(ours.losses, bare.losses), 1):
                if loss != bare_loss:
                    yield f"{where} had loss {loss} at step {step}, and {bare_loss} without Tactus"
                    return
            if ours.parameter_checksum != bare.parameter_checksum:
                yield f"{where} ended with other parameters than without Tactus"
                return


def check_counts(tenant: TenantResult) -> Iterator[str]:
    """Each phase stands alone, so that one early difference neither repeats nor hides another."""
    for key, unit in ("collectives", "collectives"), ("collective_bytes", "bytes"):
        before = 0
        for phase, result in tenant.phases.items():
            total = getattr(result.ranks[0].count, key)
            if total is None:
                break
            theirs, ours = total - before, tenant.rise(phase, key)
            if ours != theirs:
                yield f"in {phase.value}, PyTorch counted {theirs} {unit}, and Tactus {ours:.0f}"
            before = total


def check_limit(tenant: TenantResult, baseline: TenantResult | None) -> Iterator[str]:
    phase = Phase.LIMITED
    rate_bps, held_s = tenant.host_rate_bps(phase), tenant.rise(phase, "held_s")
    reachable_bps = float(LIMIT_BPS)
    if baseline and phase in baseline.phases:
        reachable_bps = min(LIMIT_BPS, rate_bps * tenant.step_s(phase) / baseline.step_s(phase))
    if held_s <= 0 or not MIN_RATE_RATIO * reachable_bps < rate_bps < MAX_RATE_RATIO * LIMIT_BPS:
        yield (
            f"under a limit of {LIMIT_BPS / 1e6:.0f} Mbit/s it sent {rate_bps / 1e6:.0f}, "
            f"and was held for {held_s:.2f} s"
        )


def check_pacing(tenant: TenantResult) -> Iterator[str]:
    """A job that always goes first is never held either, so only the limit must hold every job."""
    if tenant.rise(Phase.SHARED, "held_s") <= 0 and set(tenant.bypasses) - SOUND_BYPASSES:
        reasons = "; ".join(tenant.not_paced_because)
        yield f"it was never held while it shared the link ({reasons})"


def check_tactus(tenant: TenantResult, round_: Round) -> Iterator[str]:
    network = "Tactus-TCP" if round_.own_transport else "Socket"
    if tenant.network and tenant.network != network:
        yield f"NCCL used the network {tenant.network}, not {network}"
    jobs = [result.job for result in tenant.phases.values()]
    if round_.mode is Mode.BARE:
        if any(jobs):
            yield "the scheduler saw it, though it was started without Tactus"
        return
    yield from check_counts(tenant)
    if round_.mode is Mode.OBSERVE and any(job.get("held_s") for job in jobs):
        yield "it was held, though only observed"


def baseline_of(tenant: TenantResult, results: list[RoundResult]) -> TenantResult | None:
    bare = (each for result in results if result.round.mode is Mode.BARE for each in result.tenants)
    alike = (each for each in bare if (each.name, each.graphed) == (tenant.name, tenant.graphed))
    return next(alike, None)


def disagreements(result: RoundResult, results: list[RoundResult], has_nccl: bool) -> list[str]:
    """`results` holds the rounds so far. Without NCCL, Tactus sees nothing to be judged by."""
    found = [f"{result.round}: {death}" for death in result.daemon_deaths]
    is_paced = has_nccl and result.round.mode is Mode.ACTIVE
    had_contender = all(Phase.SHARED in tenant.phases for tenant in result.tenants)
    for tenant in result.tenants:
        problems = list(check_training(tenant))
        if tenant.failed_phase:
            problems.insert(0, f"failed in {tenant.failed_phase.value}: {tenant.error}")
        baseline = baseline_of(tenant, results)
        if baseline and baseline is not tenant:
            problems += check_against(tenant, baseline)
        if has_nccl:
            problems += check_tactus(tenant, result.round)
        if is_paced and had_contender:
            problems += check_pacing(tenant)
        if is_paced and Phase.LIMITED in tenant.phases:
            problems += check_limit(tenant, baseline)
        found += [f"{result.round}: {tenant.name}: {problem}" for problem in problems]
    return found
