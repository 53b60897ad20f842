"""The hosts that a worker keeps between shards."""

from contextlib import closing

from tapecheck.core.budget import Scope
from tapecheck.core.script import Script
from tapecheck.run.fuzz.shard import Deadlines, Shard, Visits, _Hosts
from tapecheck.run.settings import RunConfig, Settings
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
