import random
from datetime import datetime, timezone

import pytest

from edge.contracts.activity import Activity
from edge.contracts.outcome import Outcome
from edge.services.monitor import LineMonitor
from models.verdict import Verdict
from tests.models import dots


def faults(verdicts, unverified_share=0.0, **print_shares):
    shares = {"unverified_share": unverified_share, "print_shares": print_shares}
    watch = LineMonitor(dots.recipe().manifest.model_copy(update=shares))
    now, activity = datetime.now(timezone.utc), Activity("batch")
    outcomes = (Outcome("a-1", activity, now, "passed" if one.passed else "rejected", verdict=one) for one in verdicts)
    return [(number, fault) for number, one in enumerate(outcomes, 1) if (fault := watch.fault_after(one))]


@pytest.mark.parametrize("share", [0.05, 0.3, 0.55])
def test_a_dry_printer_is_a_fault_and_chance_is_not(share):
    chance = random.Random(0)
    working = [Verdict(0.3, unverified=chance.random() < share) for _ in range(20_000)]
    (number, fault), *_ = faults(working + [Verdict(0.3, unverified=True)] * 50, share)
    assert (fault, number > len(working)) == ("print_ran_dry", True)


def test_a_printer_that_misses_half_its_capsules_is_a_fault():
    chance = random.Random(0)
    assert faults([Verdict(0.3, unverified=chance.random() < 0.65) for _ in range(300)], 0.3)


@pytest.mark.parametrize("share", [0.2, 0.4, 0.8])
def test_one_dry_printer_of_two_is_a_fault_although_every_part_is_verified(share):
    chance, body = random.Random(0), Verdict(0.3, prints_shown=("body",))
    both = Verdict(0.3, prints_shown=("cap", "body"))
    working = [both if chance.random() < share else body for _ in range(20_000)]
    (number, fault), *_ = faults(working + [body] * 200, cap=share, body=1)
    assert (fault, number > len(working)) == ("print_ran_dry", True)


def test_three_dark_captures_in_a_row_are_a_fault_and_two_are_not():
    dark = Verdict.uninspected("too_dark", rig_at_fault=True)
    assert faults([dark, dark, Verdict(0.3), dark, dark, dark]) == [(6, "rig_at_fault")]
