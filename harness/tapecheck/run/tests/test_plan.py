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


def share_of_tapes(plan, shards):
    explored = 0
    for _ in range(shards):
        assignment = plan.next(SHARD_SECONDS)
        result = ShardResult(seconds=SHARD_SECONDS, ran_out=True)
        if isinstance(assignment.task, Explore):
            explored += 1
        else:
            result.finished = {op: Spent(SHARD_SECONDS, 1) for op, _ in assignment.task.ops}
        plan.settle(assignment, result)
    return explored / shards


@pytest.mark.parametrize(("shares_ops", "meanwhile"), [(False, 0.1), (True, 0.5)])
def test_tapes_give_way_to_new_surveys_and_are_not_paid_back_afterwards(shares_ops, meanwhile):
    plan = new_plan(["sin"], draws_tapes=True, shares_ops=shares_ops)
    shares = [share_of_tapes(plan, shards) for shards in (12, 60, 20)]
    assert shares == pytest.approx([0.5, meanwhile, 0.5], abs=0.06)
