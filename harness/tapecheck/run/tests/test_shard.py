"""The hosts that a worker keeps between shards, and what a shard makes of a finding."""

from contextlib import closing

import pytest

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.trial import try_probe
from tapecheck.run.fuzz.shard import Deadlines, Shard, Visits, _Hosts, _ShardWork
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.script import Script
from tapecheck.subject import supervisor


def hoard(host, megabytes):
    host.run(Script(f"def program(tf):\n    tf.hoard = b'x' * {megabytes * 2**20}", frozenset()))


def test_hosts_share_their_room_and_the_fullest_gives_way(monkeypatch):
    monkeypatch.setattr(supervisor, "_RECYCLE_MEGABYTES", 100)
    policy = RunConfig(Settings(subjects=["reference"])).policy
    deadlines = Deadlines(0, 0, 0, 60, None)
    shards = [
        Shard("reference", limits, Visits(()), Scope(), 0, deadlines, frozenset(), policy)
        for limits in (supervisor.Limits(10), supervisor.Limits(20))
    ]
    with closing(_Hosts()) as hosts:
        for shard in shards:
            hosts.run(shard)
        small, big = hosts._hosts.values()
        hoard(small, 40)
        hoard(big, 80)
        hosts.run(shards[0])
        assert big.fullness < 0.2 < small.fullness


@pytest.mark.parametrize(
    ("dtypes", "status"), [({"float16"}, "known"), ({"float16", "float32"}, "fail")]
)
def test_a_known_defect_stays_known_where_only_half_precision_is_drawn(dtypes, status, host_of):
    """Had float32 been drawn too, a cause that names the dtype would be of another defect."""
    host = host_of("tf")
    check = probe("top_k", [1, 3, 2], dtype="float16", call="index_type=tf.int64")
    failure = try_probe(check, host).failure
    assert "/half" in failure.cause
    policy = RunConfig(Settings(subjects=["tf"])).policy
    shard = Shard("tf", host.limits, Visits(()), Scope(dtypes=dtypes), 0, None, frozenset(), policy)
    work = _ShardWork(shard, host, SearchBudget(seconds=60, grace=0))
    work.confirm(check, failure)
    assert [finding.status for finding in work.result.findings] == [status]
