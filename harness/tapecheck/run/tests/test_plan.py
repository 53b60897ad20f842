"""How a subject's time is divided between tape programs and probes."""

from collections import Counter

import pytest

from tapecheck.probes.search import Visit
from tapecheck.run.fuzz.agenda import Agenda
from tapecheck.run.fuzz.plan import Plan
from tapecheck.run.fuzz.shard import Explore, ShardResult, Spent

SHARD_SECONDS = 5.0


def new_plan(ops, **traits):
    agenda = Agenda(dict.fromkeys(ops, [Visit("plain", 1)] * 60), Counter(), seed=0)
    return Plan(agenda=agenda, replays={}, examples=None, **traits)


def share_of_tapes(plan, shards, findings=()):
    explored = 0
    for _ in range(shards):
        assignment = plan.next(SHARD_SECONDS)
        result = ShardResult(seconds=SHARD_SECONDS, ran_out=True)
        if isinstance(assignment.task, Explore):
            explored += 1
            result.findings, findings = list(findings), ()
        else:
            result.finished = {op: Spent(SHARD_SECONDS, 1) for op, _ in assignment.task.ops}
        plan.settle(assignment, result)
    return explored / shards


def test_tapes_give_way_to_new_surveys_and_are_not_paid_back_afterwards():
    plan = new_plan(["sin"], draws_tapes=True, shares_ops=False)
    shares = [share_of_tapes(plan, shards) for shards in (8, 58, 20)]
    assert shares == pytest.approx([0.5, 0.05, 0.5], rel=0.15)


def test_tapes_that_find_causes_keep_their_time():
    plan = new_plan(["sin"], draws_tapes=True, shares_ops=False)
    share_of_tapes(plan, 8, findings=["a cause"] * 9)
    assert share_of_tapes(plan, 60) == pytest.approx(1 / 3, abs=0.03)


def test_a_mode_whose_kernels_another_subject_probes_gets_mostly_tapes():
    plan = new_plan(["sin"], draws_tapes=True, shares_ops=True)
    assert share_of_tapes(plan, 60) == pytest.approx(5 / 6, abs=0.03)
