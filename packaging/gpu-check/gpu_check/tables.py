"""Results as text: a table for each round as it ends, and one of all rounds at the close."""

from __future__ import annotations

from .disagreements import baseline_of, check_against
from .plan import STEPS, Mode, Phase
from .results import RoundResult, TenantResult

COUNT_HEADINGS = ["COLLECTIVES", "BY TACTUS", "BYTES", "BY TACTUS"]


def table(rows: list[list[str]], text_columns: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in rows
    )


def count_cells(tenant: TenantResult, phase: Phase | None) -> list[str]:
    if phase is None:
        return ["-"] * len(COUNT_HEADINGS)
    count, job = tenant.phases[phase].ranks[0].count, tenant.phases[phase].job
    figures = [count.collectives, job.get("collectives")]
    figures += [count.collective_bytes, job.get("collective_bytes")]
    return ["-" if figure is None else str(figure) for figure in figures]


def step_cell(tenant: TenantResult, phase: Phase) -> str:
    return f"{1e3 * tenant.step_s(phase):.0f}" if phase in STEPS and phase in tenant.phases else "-"


def held_cell(tenant: TenantResult, phase: Phase) -> str:
    is_seen = phase in tenant.phases and tenant.phases[phase].job
    return f"{tenant.rise(phase, 'held_s'):.2f}" if is_seen else "-"


def limited_cell(tenant: TenantResult, mode: Mode) -> str:
    phase = Phase.LIMITED
    is_limited = mode is Mode.ACTIVE and phase in tenant.phases and tenant.phases[phase].job
    return f"{tenant.host_rate_bps(phase) / 1e6:.0f}" if is_limited else "-"


def losses_cell(tenant: TenantResult, results: list[RoundResult]) -> str:
    baseline = baseline_of(tenant, results)
    if Phase.EXIT not in tenant.phases:
        return "UNFINISHED"
    if not baseline or baseline is tenant or Phase.LIMITED not in baseline.phases:
        return "-"
    return "DIFFER" if any(check_against(tenant, baseline)) else "same"


def round_table(result: RoundResult) -> str:
    rows = [["TENANT", "AFTER", *COUNT_HEADINGS, "STEP MS", "HELD S", "LOSS"]]
    for tenant in result.tenants:
        for phase, measured in tenant.phases.items():
            losses = measured.ranks[0].losses
            times = [step_cell(tenant, phase), held_cell(tenant, phase)]
            loss = f"{losses[-1]:.7f}" if losses else "-"
            rows.append([tenant.name, phase.value, *count_cells(tenant, phase), *times, loss])
    return table(rows, text_columns=2)


def summary_table(results: list[RoundResult]) -> str:
    rows = [["TENANT", "ROUND", *COUNT_HEADINGS, "STEP MS", "HELD S", "LIMITED", "LOSSES"]]
    for result in results:
        for tenant in result.tenants:
            is_stand_in = result.round.graphs and not tenant.graphed
            rows.append(
                [
                    tenant.name + (" (eager)" if is_stand_in else ""),
                    str(result.round),
                    *count_cells(tenant, next(reversed(tenant.phases), None)),
                    step_cell(tenant, Phase.SHARED),
                    held_cell(tenant, Phase.SHARED),
                    limited_cell(tenant, result.round.mode),
                    losses_cell(tenant, results),
                ]
            )
    return table(rows[:1] + sorted(rows[1:], key=lambda row: row[0].split()[0]), text_columns=2)
