"""How a subject's time is divided between tape programs, networks and probes."""

from collections import Counter

import pytest

from tapecheck.probes.search import Visit
from tapecheck.run.fuzz.agenda import Agenda
from tapecheck.run.fuzz.plan import Plan
from tapecheck.run.fuzz.shard import Explore, Networks, ShardResult, Spent, Visits

SHARD_SECONDS = 5.0


def new_plan(visits=200, **traits):
    agenda = Agenda({"sin": [Visit("plain", 1)] * visits}, Counter(), seed=0)
    traits = {"draws_tapes": False, "shares_ops": False, **traits}
    return Plan(agenda=agenda, replays={}, examples=None, **traits)


def shards_of(kind, plan, among, causes=0):
    """The first shard of that kind finds the causes."""
    count = 0
    for _ in range(among):
        assignment = plan.next(SHARD_SECONDS)
        result = ShardResult(seconds=SHARD_SECONDS, ran_out=True)
        if isinstance(assignment.task, kind):
            count += 1
            result.findings = ["a finding"] * causes * (count == 1)
        if isinstance(assignment.task, Visits):
            result.finished = {op: Spent(SHARD_SECONDS, 1) for op, _ in assignment.task.ops}
        plan.settle(assignment, result)
    return count


def test_tapes_give_way_to_new_surveys_and_are_not_paid_back_afterwards():
    plan = new_plan(visits=53, draws_tapes=True)
    counts = [shards_of(Explore, plan, among) for among in (6, 52, 20)]
    assert counts[0] == 3
    assert counts[1:] == pytest.approx([2, 10], abs=1)


def test_tapes_earn_two_shards_by_each_cause():
    def shards(causes):
        plan = new_plan(draws_tapes=True)
        shards_of(Explore, plan, 6)
        return shards_of(Explore, plan, 60, causes)

    assert shards(3) - shards(0) == pytest.approx(6, abs=1)


def test_a_mode_whose_kernels_another_subject_probes_gets_mostly_tapes():
    assert shards_of(Explore, new_plan(draws_tapes=True, shares_ops=True), 60) == 50


@pytest.mark.parametrize(
    ("causes", "traits", "share"),
    [
        (0, {}, 1 / 17),
        (1, {}, 1 / 9),
        (0, {"visits": 1}, 1 / 9),
        (1, {"follows_eager": True}, 1 / 17),
    ],
)
def test_networks_get_their_whole_share_once_they_yield_or_no_survey_waits(causes, traits, share):
    plan = new_plan(draws_networks=True, **traits)
    assert shards_of(Networks, plan, 170, causes) == pytest.approx(170 * share, abs=1.5)
