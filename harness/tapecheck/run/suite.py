"""The stored checks of a run: ours, the user's, and the selection among them."""

import importlib.util
import sys
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tapecheck_cases
from tapecheck.cases.trial import CaseReader, try_case
from tapecheck.core.defects import SHIPPED, known_modes
from tapecheck.core.errors import UsageError
from tapecheck.core.verdict import Verdict
from tapecheck.networks.data import Network
from tapecheck.networks.trial import can_apply
from tapecheck.ops.table import matching, resolve
from tapecheck.ops.usual import is_usual
from tapecheck.probes.data import Probe
from tapecheck.probes.printer import applies
from tapecheck.run.corpus import Witness, read_corpus, try_witness
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.program.features import ops_of
from tapecheck.tapes.runs import TapePrinter
from tapecheck_cases import Case, CaseError

KINDS = ("tapes", "probes", "networks")
DTYPES = ("float16", "bfloat16", "float32", "float64", "complex64", "complex128")


@dataclass(frozen=True)
class StoredCheck:
    id: str
    content: Case | Witness
    since: int = 1

    @property
    def family(self) -> str:
        return self.id.partition("/")[0]

    @property
    def kind(self) -> str:
        """As `--only` names it."""
        kinds: dict[type, str] = {Probe: "probes", Network: "networks"}
        return kinds.get(type(self.content), "tapes")

    @property
    def case(self) -> Case | None:
        return self.content if isinstance(self.content, Case) else None

    @property
    def ops(self) -> set[str]:
        match self.content:
            case Case():
                named = [matching(need) for need in self.content.tf.needs]
                return {ops[0].name for ops in named if len(ops) == 1 and not ops[0].home}
            case Probe():
                return {self.content.op}
            case Network():
                return self.content.ops
            case program:
                return ops_of(program)

    @property
    def dtypes(self) -> set[str]:
        match self.content:
            case Case():
                needs = self.content.tf.needs
                return {dtype for dtype in DTYPES if f"dtype:{dtype}" in needs} or {"float32"}
            case Probe() | Network():
                return {self.content.dtype}
            case program:
                return {array.dtype for array in program.inputs}

    def applies_to(self, subject: Subject) -> bool:
        """One that cannot apply is neither run nor counted, unlike one that is unsupported."""
        if isinstance(self.content, Probe):
            return applies(self.content.row, subject)
        if isinstance(self.content, Network):
            return can_apply(self.content, subject)
        return subject.framework.part(CaseReader if self.case else TapePrinter) is not None

    def is_due(self, subject: Subject) -> bool:
        """Whether a run that names no op has it. Where each script takes seconds to compile, that
        keeps to the rules, the usual ops and the framework's own known defects."""
        if not (self.applies_to(subject) and subject.is_slow) or self.case:
            return self.applies_to(subject)
        family, _, rest = self.id.partition("/")
        if family == "found":
            cause = rest.partition("/alt-")[0]
            return subject.mode in known_modes(subject.library, cause)
        is_plain = rest.endswith("/plain") and is_usual(rest.removesuffix("/plain"))
        return is_plain or shipped_by_id().get(self.id.lower()) is not self

    def attempt(self, host: Host) -> Verdict:
        if isinstance(self.content, Case):
            return try_case(self.content, host)
        return try_witness(self.content, host)


@cache
def shipped_checks() -> tuple[StoredCheck, ...]:
    cases = [StoredCheck(case.id, case) for case in tapecheck_cases.all_cases()]
    return (*cases, *_in_folder(SHIPPED / "corpus"))


@cache
def shipped_by_id() -> dict[str, StoredCheck]:
    """The ids are in lower case."""
    return {check.id.lower(): check for check in shipped_checks()}


def own_checks(paths: Iterable[Path]) -> list[StoredCheck]:
    """The cases in Python files, and the checks in corpora, among these files and folders."""
    checks: dict[str, StoredCheck] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: there is no such file or folder")
        found = list(_in_folder(path) if path.is_dir() else _in_file(path))
        if not found:
            raise UsageError(f"{path}: it holds no case and no stored check")
        for check in found:
            if checks.setdefault(check.id.lower(), check).content != check.content:
                raise UsageError(f"{path}: two checks are named `{check.id}`")
    return list(checks.values())


def _in_folder(folder: Path) -> Iterator[StoredCheck]:
    for path in sorted(folder.rglob("*")):
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        # Only files that speak of cases are imported: the others may be scripts that do things.
        if path.suffix == ".jsonl" or (
            path.suffix == ".py" and b"tapecheck_cases" in path.read_bytes()
        ):
            yield from _in_file(path)


def _in_file(path: Path) -> Iterator[StoredCheck]:
    if path.suffix == ".jsonl":
        return (StoredCheck(stored.id, stored.check, stored.since) for stored in read_corpus(path))
    if path.suffix == ".py":
        return (StoredCheck(case.id, case) for case in _cases_of(path.resolve()))
    raise UsageError(f"{path}: give cases as *.py, or a corpus as *.jsonl")


@cache
def _cases_of(path: Path) -> list[Case]:
    spec = importlib.util.spec_from_file_location(f"tapecheck_own.{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except CaseError as error:
        raise UsageError(str(error)) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise UsageError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None
    return tapecheck_cases.cases_in(module)


def ops_named(names: Iterable[str], subject: Subject) -> frozenset[str]:
    """A short name means the subject's own op, if it has one."""
    return frozenset(resolve(name, lambda op: applies(op, subject)).name for name in names)
