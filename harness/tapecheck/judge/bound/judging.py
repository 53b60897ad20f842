"""Running a script on the reference, under the bound, against a subject's outcomes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache
from itertools import compress
from types import CodeType
from typing import Any

import numpy as np

import reftape
from reftape.door import intercept
from tapecheck.judge.bound.checker import BoundChecker
from tapecheck.judge.bound.derivatives import USUAL, Table
from tapecheck.judge.bound.interceptor import BoundInterceptor, NeedsNumbers, RuleFailed
from tapecheck.judge.bound.result import BoundResult
from tapecheck.script import Inputs, Mode, Raised, Returned


def judge_runs(
    source: str,
    inputs: Sequence[Inputs],
    outcomes: Sequence[Returned | Raised],
    *,
    derivatives: Table = USUAL,
    has_tape: bool = True,
    mode: Mode = "eager",
    none_is_zero: bool | Collection[Any] = False,
) -> list[BoundResult]:
    """One ruling for each set of inputs and the subject's outcome on it.

    `source` is the script for an eager tape, whatever the subject ran. Each of its notes that an
    outcome has is checked and then anchors the reference; the others are left unanchored.

    None and zeros are different answers, and so are sparse and dense gradients, only for an eager
    tape, and there not under the top-level keys or indices of the result in `none_is_zero`.
    """
    rulings: dict[int, BoundResult] = {}
    alike: defaultdict[Hashable, list[int]] = defaultdict(list)
    for run, (arrays, outcome) in enumerate(zip(inputs, outcomes, strict=True)):
        alike[_outline(arrays, outcome)].append(run)
    batches = [(runs, True) for runs in alike.values()]
    while batches:
        runs, stands_in = batches.pop()
        interceptor = BoundInterceptor(
            len(runs), derivatives, compiled=mode != "eager", stands_in=stands_in
        )
        checker = BoundChecker(
            interceptor,
            [outcomes[run] for run in runs],
            is_eager_tape=has_tape and mode == "eager",
            none_is_zero=none_is_zero,
        )
        try:
            _run(source, [inputs[run] for run in runs], interceptor, checker)
        except NeedsNumbers:
            batches += [([run], False) for run in runs]
            continue
        except RuleFailed as failure:
            raise RuntimeError(f"The error bound's rule for {failure} failed.") from failure
        parted = list(compress(runs, interceptor.parted))
        rulings |= {run: checker.ruling(lane) for lane, run in enumerate(runs) if run not in parted}
        if parted:
            batches.append((parted, stands_in))
    return [rulings[run] for run in range(len(outcomes))]


def _outline(arrays: Inputs, outcome: Returned | Raised) -> Hashable:
    """Runs can share a batch if their inputs and notes differ only in their numbers."""
    notes = outcome.notes if isinstance(outcome, Returned) else ()
    return (
        *[(array.shape, array.dtype) for array in arrays],
        *[
            (name, value.shape, value.dtype) if isinstance(value, np.ndarray) else name
            for name, value in notes
        ],
    )


@lru_cache(maxsize=64)
def _compiled(source: str) -> CodeType:
    return compile(source, "<reference>", "exec", dont_inherit=True)


def _run(
    source: str, inputs: Sequence[Inputs], interceptor: BoundInterceptor, checker: BoundChecker
) -> None:
    scope: dict[str, Any] = {"np": np, "tf": reftape, "note": checker.note}
    with intercept(interceptor), np.errstate(all="ignore"):
        exec(_compiled(source), scope)
        program: Callable[..., Any] = scope["program"]
        arguments: Sequence[Any] = inputs[0]
        if interceptor.stands_in:
            arguments = [interceptor.carry(list(arrays)) for arrays in zip(*inputs, strict=True)]
        try:
            result = program(reftape, *arguments)
        except Exception as error:
            checker.raised(error)
        else:
            checker.returned(result)
