"""Fill the shipped corpus: `python maintenance/freeze.py [FUZZ_RESULTS...]`.

It tops up the frozen programs and probes, and adds a witness for each finding in the results
given that `reasons.toml` explains. Expectations name these checks, so none is ever changed.
"""

import sys
from pathlib import Path

from reasons import defect_of

from tapecheck.ops.table import OPS
from tapecheck.program import probe, tape
from tapecheck.results import Results
from tapecheck.run.corpus import Stored, read_corpus, try_witness, witness_from, write_corpus
from tapecheck.run.output import read_results
from tapecheck.run.suite import SHIPPED
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host

PROGRAMS = 200
PROBES_AN_OP = 3
SEED = 0


def stored(family: str) -> list[Stored]:
    path = SHIPPED / "corpus" / f"{family}.jsonl"
    return read_corpus(path) if path.exists() else []


def top_up(family: str, checks: list[Stored]) -> None:
    kept = {check.id: check for check in [*checks, *stored(family)]}
    write_corpus(SHIPPED / "corpus" / f"{family}.jsonl", [kept[name] for name in sorted(kept)])
    print(f"{family}: {len(kept)} checks")


def add_witnesses(results: Results, found: list[Stored]) -> None:
    """A cause gets another witness only for a subject on which none of its others shows it."""
    for record in results.subjects:
        with Host(Subject.parse(record.name)) as host:
            for finding in results.findings:
                defect = defect_of(record.library, finding.cause)
                if finding.subject != record.name or defect is None or defect.unstable:
                    continue
                name = f"found/{finding.cause}"
                twins = [check for check in found if check.id.partition("/alt-")[0] == name]
                failures = (try_witness(twin.check, host).failure for twin in twins)
                is_shown = any(failure and failure.cause == finding.cause for failure in failures)
                if finding.witness and not is_shown:
                    witness = witness_from(finding.witness, finding.id)
                    if all(witness != twin.check for twin in twins):
                        found.append(
                            Stored(name + (f"/alt-{len(twins)}" if twins else ""), witness)
                        )


def main(paths: list[str]) -> None:
    programs = enumerate(tape.sample(PROGRAMS, SEED))
    top_up("programs", [Stored(f"programs/{number:04}", check) for number, check in programs])
    probes = [(op, enumerate(probe.sample(op, PROBES_AN_OP, SEED))) for op in OPS]
    top_up(
        "probes", [Stored(f"probes/{op}/{n}", check) for op, some in probes for n, check in some]
    )
    found = stored("found")
    for path in paths:
        add_witnesses(read_results(Path(path)), found)
    top_up("found", found)


if __name__ == "__main__":
    main(sys.argv[1:])
