"""scripts/bench/health must count only what is right. It runs this before it measures."""

from __future__ import annotations

import dataclasses
import unittest

from health_bench import catalogue
from health_bench.catalogue import Culprit, Fault
from health_bench.rehearsal import Json
from health_bench.score import Score, Sighting, judge


def fault(kind: str, culprit: Culprit, has_fabric: bool = True) -> Fault:
    data = catalogue.JOBS[0]
    return dataclasses.replace(
        catalogue.draw(1, 1), kind=kind, job=data, culprit=culprit, has_fabric=has_fabric
    )


def rank(number: int) -> Json:
    return {"rank": number, "host": catalogue.HOSTS[number], "pid": 9, "gpu": "0000:01:00.0"}


def health(state: str, cause: str | None, *ranks: int) -> Json:
    return {
        "state": state,
        "cause": cause,
        "ranks": [rank(number) for number in ranks],
        "more_ranks": 0,
        "connections": [],
        "links": [],
    }


def dead_link(sender: int, receiver: int, *links: str) -> Json:
    connections = [{"from": rank(sender), "to": rank(receiver)}]
    return {**health("stalled", "dead_link"), "connections": connections, "links": links}


def score(of: Fault, *healths: Json) -> Score:
    """The first is seen before the fault, and the others 6 s apart, from 5 s after it."""
    return judge(of, [Sighting(6 * place - 1, each) for place, each in enumerate(healths)])


WELL = health("ok", None)
STOPPED = fault("stopped", Culprit("", (2,)))
NAMED = health("stalled", "stopped", 2)


class Scoring(unittest.TestCase):
    def test_times_the_report_and_the_right_answer_apart(self) -> None:
        given = score(STOPPED, WELL, health("stalled", "unexplained"), NAMED, NAMED)
        self.assertEqual((given.reported_s, given.right_s), (5, 11))
        self.assertTrue(given.is_reported and given.is_right)

    def test_a_late_answer_misses(self) -> None:
        self.assertFalse(score(STOPPED, WELL, WELL, NAMED).is_reported)
        self.assertFalse(score(STOPPED, WELL, WELL, WELL, WELL, NAMED).is_right)

    def test_an_answer_must_last(self) -> None:
        self.assertFalse(score(STOPPED, WELL, NAMED, WELL).is_right)

    def test_another_cause_or_no_rank_is_wrong(self) -> None:
        self.assertFalse(score(STOPPED, WELL, health("stalled", "gone", 2)).is_right)
        self.assertFalse(score(STOPPED, WELL, health("stalled", "stopped")).is_right)

    def test_an_innocent_rank_once_named_is_not_forgiven(self) -> None:
        given = score(STOPPED, WELL, health("stalled", "stopped", 1, 2), NAMED)
        self.assertEqual((given.accused, given.is_right), ([1], False))

    def test_an_alarm_before_the_fault_earns_nothing(self) -> None:
        given = score(STOPPED, NAMED, NAMED)
        self.assertTrue(given.has_false_alarm)
        self.assertFalse(given.is_reported or given.is_right)

    def test_idle_reports_a_pause_but_no_stall(self) -> None:
        paused = fault("idle", Culprit(""))
        self.assertTrue(score(paused, WELL, health("ok", "idle")).is_right)
        self.assertFalse(score(paused, WELL, WELL).is_reported)
        self.assertFalse(score(STOPPED, WELL, health("ok", "idle")).is_reported)

    def test_a_link_is_named_by_its_connections_and_where_known_by_name(self) -> None:
        culprit = Culprit("", cable="leaf0:spine0")
        cut = fault("dead-link", culprit)
        self.assertTrue(score(cut, WELL, dead_link(1, 2, "spine0:leaf0", "leaf1:spine0")).is_right)
        self.assertFalse(score(cut, WELL, dead_link(0, 1, "leaf0:spine0")).is_right)
        self.assertFalse(score(cut, WELL, dead_link(1, 2, "leaf0:spine0", "h1:leaf0")).is_right)
        self.assertFalse(score(cut, WELL, dead_link(1, 2)).is_right)
        self.assertTrue(score(fault("dead-link", culprit, False), WELL, dead_link(1, 2)).is_right)

    def test_eight_rounds_give_each_kind_every_job_with_a_fabric_and_without(self) -> None:
        count = 8 * len(catalogue.KINDS)
        drawn = [catalogue.draw(number + 1, 1) for number in range(count)]
        self.assertEqual(len({(each.kind, each.job, each.has_fabric) for each in drawn}), count)


if __name__ == "__main__":
    unittest.main()
