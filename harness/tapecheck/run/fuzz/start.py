"""Starting a campaign: everything that can be refused is refused before a worker starts."""

import time
from dataclasses import replace
from pathlib import Path

from tapecheck.core.results import Results
from tapecheck.run.fuzz.campaign import Campaign, RunLimit, Watcher
from tapecheck.run.fuzz.cluster import DaskPool
from tapecheck.run.fuzz.journal import journal_of
from tapecheck.run.fuzz.workers import LocalPool
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.run.suite import shipped_checks
from tapecheck.run.totals import RunInfo
from tapecheck.subject.environments import make_ready


def run_campaign(
    settings: Settings,
    limit: RunLimit,
    info: RunInfo,
    watcher: Watcher,
    out: Path,
    *,
    workers: int | str,
) -> Results:
    """`workers` is a number of local processes, or the address of a Dask scheduler."""
    config = RunConfig(settings)
    if settings.expect:  # It may also name the user's own cases, of which we know nothing here.
        checks = shipped_checks()
        families = tuple({f"{check.family}/" for check in checks})
        config.policy.own.require_cases([c.id for c in checks], lambda id: id.startswith(families))
    if isinstance(workers, int):
        before = time.monotonic()
        make_ready(config.subjects)
        # Installing a release is not fuzzing time.
        info = replace(info, began=info.began + time.monotonic() - before)
    with journal_of(out) as journal:
        campaign = Campaign(config, limit, info, journal, watcher, out)
        pool = (
            LocalPool(workers) if isinstance(workers, int) else DaskPool(workers, config.subjects)
        )
        resumed = f", run {journal.run} in {out}" if journal.run > 1 else ""
        watcher.begin(f"Fuzzing with seed {info.seed}{resumed}.")
        return campaign.run(pool)
