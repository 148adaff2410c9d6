"""The GPU check must fail on each kind of disagreement. scripts/test-gpu-check runs this."""

from __future__ import annotations

import dataclasses
import math
import tempfile
import unittest
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

from gpu_check import machine
from gpu_check.disagreements import disagreements
from gpu_check.messages import Count, Installation, Progress
from gpu_check.plan import LIMIT_BPS, STEPS, TENANTS, Mode, Phase, Round
from gpu_check.programs import CannotRunError
from gpu_check.report import Report
from gpu_check.results import PhaseResult, RoundResult, TenantResult


def sound_tenant(name: str, mode: Mode) -> TenantResult:
    """Each step takes a second, has one collective, and sends at the limit."""
    tenant = TenantResult(name, graphed=False, network="Socket")
    done = 0
    for phase, steps in STEPS.items():
        losses = [1 / (done + step + 1) for step in range(steps)]
        done += steps
        progress = Progress(Count(done, 100 * done), [1.0] * steps, losses, done)
        job = {
            "collectives": done,
            "collective_bytes": 100 * done,
            "sent_bytes": 2 * done * LIMIT_BPS / 8,
            "held_s": done / 2 if mode is Mode.ACTIVE else 0,
        }
        tenant.phases[phase] = PhaseResult([progress] * 2, {} if mode is Mode.BARE else job)
    return tenant


class Disagreements(unittest.TestCase):
    def setUp(self) -> None:
        self.rounds = [
            RoundResult(Round(mode), [sound_tenant(name, mode) for name in TENANTS])
            for mode in Mode
        ]
        self.bare, self.observed, self.active = (result.tenants[0] for result in self.rounds)

    def found(self) -> list[str]:
        return [text for each in self.rounds for text in disagreements(each, self.rounds, True)]

    def assert_finds(self, pattern: str) -> None:
        self.assertRegex("\n".join(self.found()), pattern)

    def change_second_rank(self, tenant: TenantResult, **changes: Any) -> None:  # noqa: ANN401
        ranks = tenant.phases[Phase.SHARED].ranks
        ranks[1] = dataclasses.replace(ranks[1], **changes)

    def test_sound_rounds_pass(self) -> None:
        self.assertEqual(self.found(), [])

    def test_names_the_phase_in_which_a_count_differs(self) -> None:
        self.observed.phases[Phase.SHARED].job["collectives"] -= 1
        self.assert_finds("observed: ddp: in shared, .* 30 collectives, and Tactus 29")

    def test_bytes_must_agree(self) -> None:
        self.active.phases[Phase.WARM_UP].job["collective_bytes"] += 4
        self.assert_finds("1100 bytes, and Tactus 1104")

    def test_a_job_that_the_scheduler_never_saw_fails(self) -> None:
        for phase in self.observed.phases.values():
            phase.job = {}
        self.assert_finds("11 collectives, and Tactus 0")

    def test_a_bare_job_must_stay_unseen(self) -> None:
        self.bare.phases = self.observed.phases
        self.assert_finds("the scheduler saw it")

    def test_losses_must_agree_to_the_last_bit(self) -> None:
        losses = self.active.phases[Phase.SHARED].ranks[1].losses
        self.change_second_rank(self.active, losses=[*losses[:-1], losses[-1] * (1 + 1e-15)])
        self.assert_finds("rank 1 had loss .* at step 30")

    def test_parameters_must_agree(self) -> None:
        self.change_second_rank(self.active, parameter_checksum=0)
        self.assert_finds("other parameters")

    def test_ranks_must_count_alike(self) -> None:
        self.change_second_rank(self.bare, count=Count(40, 4100))
        self.assert_finds("its ranks counted")

    def test_a_job_that_does_not_train_proves_nothing(self) -> None:
        self.bare.phases[Phase.SHARED].ranks[0].losses[-1] = math.nan
        self.assert_finds("its loss went from .* to nan")

    def test_an_observed_job_is_never_held(self) -> None:
        self.observed.phases[Phase.LIMITED].job["held_s"] = 0.1
        self.assert_finds("held, though only observed")

    def test_an_active_job_that_was_not_held_fails_with_the_reason(self) -> None:
        self.active.phases[Phase.SHARED].job["held_s"] = STEPS[Phase.WARM_UP] / 2
        self.active.not_paced_because = ["only partly covered"]
        self.active.bypasses = ["partly_covered"]
        self.assert_finds("never held .*only partly covered")

    def test_an_active_job_need_not_be_held_on_a_link_that_has_room(self) -> None:
        self.active.phases[Phase.SHARED].job["held_s"] = STEPS[Phase.WARM_UP] / 2
        self.active.bypasses = ["capacity_unconfirmed"]
        self.assertEqual(self.found(), [])

    def test_a_limit_must_hold(self) -> None:
        self.active.phases[Phase.LIMITED].job["sent_bytes"] *= 1.1
        self.assert_finds("limit of 250 Mbit/s it sent 480")

    def test_a_limit_must_be_reached_unless_the_bare_job_is_as_slow(self) -> None:
        for tenant, is_sound in (self.active, False), (self.bare, True):
            tenant.phases[Phase.LIMITED].ranks[0].steps_s[:] = [3.0] * STEPS[Phase.LIMITED]
            self.assertEqual(self.found() == [], is_sound)

    def test_another_network_fails(self) -> None:
        self.active.network = "IB"
        self.assert_finds("used the network IB")

    def test_a_tenant_that_fails_is_the_only_failure(self) -> None:
        self.active.phases = {}
        self.active.failed_phase, self.active.error = Phase.WARM_UP, "rank 1: died"
        self.assertEqual(self.found(), ["eager, active: ddp: failed in warm-up: rank 1: died"])


class Messages(unittest.TestCase):
    def test_an_old_nccl_is_named(self) -> None:
        old = Installation("2.7.1+cu126", "12.6", ["NVIDIA H100"], (2, 26, 2), None)
        with self.assertRaisesRegex(CannotRunError, r"NCCL 2\.26\.2, and Tactus needs 2\.27"):
            machine.require(old, needs_gpu=True)

    def test_warnings_are_gathered_without_their_stamps(self) -> None:
        log = (
            "h:1:2 [0] NCCL INFO Using network Socket\n"
            "[2026-01-02 03:04:05] h:1:2 [0] attach:96 NCCL WARN Tactus: no agent\n"
            "[2026-01-02 03:04:06] h:3:4 [0] attach:96 NCCL WARN Tactus: no agent\n"
            "tactus run: warning: no plugin\n"
            "2026-01-02T03:04:05.678Z warning no scheduler\n"
            "[rank0]:[W102 03:04:05.123456789 ProcessGroupNCCL.cpp:1553] Warning: a leak\n"
            "/torch/a.py:1: UserWarning: no NumPy\n"
        )
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
            Path(folder, "rank.log").write_text(log)
            report = Report(Path(folder))
            report.keep_logs(Path(folder))
            report.close("")
        self.assertEqual(
            {text: len(places) for text, places in report.warnings.items()},
            {
                "NCCL WARN Tactus: no agent": 2,
                "tactus run: warning: no plugin": 1,
                "warning no scheduler": 1,
                "ProcessGroupNCCL.cpp:1553] Warning: a leak": 1,
                "UserWarning: no NumPy": 1,
            },
        )


if __name__ == "__main__":
    unittest.main()
