"""Starting a campaign: everything that can be refused is refused before a worker starts."""

import time
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from tapecheck.errors import UsageError
from tapecheck.results import Results
from tapecheck.run.accounts import Occasion
from tapecheck.run.fuzz.campaign import Campaign, Extent, Only, Watcher
from tapecheck.run.fuzz.cluster import DaskPool
from tapecheck.run.fuzz.journal import journal_of
from tapecheck.run.fuzz.workers import LocalPool
from tapecheck.run.settings import Settings, Terms
from tapecheck.run.suite import shipped_checks
from tapecheck.subject.environments import interpreter


def only_of(text: str | None) -> Only | None:
    if text is not None and text not in get_args(Only):
        raise UsageError(f"--only {text}: use {' or '.join(get_args(Only))}")
    return cast(Only | None, text)


def run_campaign(
    settings: Settings,
    extent: Extent,
    occasion: Occasion,
    watcher: Watcher,
    out: Path,
    *,
    workers: int | str,
) -> Results:
    """`workers` is a number of local processes, or the address of a Dask scheduler."""
    terms = Terms(settings)
    if settings.expect:  # It may also name the user's own cases, of which we know nothing here.
        checks = shipped_checks()
        families = tuple({f"{check.family}/" for check in checks})
        terms.expectations.require_cases([c.id for c in checks], lambda id: id.startswith(families))
    if isinstance(workers, int):
        before = time.monotonic()
        for subject in terms.subjects:
            interpreter(subject)
        # Installing a release is not fuzzing time.
        occasion = replace(occasion, began=occasion.began + time.monotonic() - before)
    with journal_of(out) as journal:
        campaign = Campaign(terms, extent, occasion, journal, watcher, out)
        pool = LocalPool(workers) if isinstance(workers, int) else DaskPool(workers, terms.subjects)
        resumed = f", run {journal.run} in {out}" if journal.run > 1 else ""
        watcher.begin(f"Fuzzing with seed {occasion.seed}{resumed}.")
        return campaign.run(pool)
