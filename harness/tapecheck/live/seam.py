"""All that the checks of a user's code know of a framework: a `Live`, and its `Function`."""

import copy
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.core.wording import cut
from tapecheck.live import holders, nests, places
from tapecheck.live.clock import TimeBudget
from tapecheck.live.guard import Guard
from tapecheck.live.nests import named_arguments, replace_leaves, title_of
from tapecheck.live.places import Origin
from tapecheck.live.step import RecordedStep
from tapecheck.numeric.floats import Results, Values, eps_of, is_inexact, widen

Run: TypeAlias = Callable[[Values, Sequence[Values]], Results]
Lost: TypeAlias = tuple[str, str, Origin]
"""Why a gradient is None, the fix, and the place."""


AS_WRITTEN = "as written"
UNTRACKED = (
    "Its layer holds it without knowing, so it is not among the weights that `fit` trains.",
    "Make it with self.add_weight, or as a keras.Variable.",
)


@dataclass(frozen=True)
class RecordOrder:
    """What is asked of `Live.record`."""

    values: Values
    cotangents: Values
    """For the function's result."""
    wholes: Collection[str]
    """The library's functions that are to be judged as a whole too."""
    budget: TimeBudget


class Live(ABC):
    """One framework, imported by the user. A subclass needs a `name`, `owns` and `function`."""

    name: ClassVar[str]
    """That of its `Profile`."""
    version = "0"
    is_a_front = False
    """Whether it runs on another framework, and so gets the first try at a function."""
    libraries: ClassVar[Collection[str]] = ()
    """Packages whose lines are not the user's."""
    model_classes: ClassVar[Collection[str]] = ()
    """How the full names begin of the classes that hold training state."""
    compilers: ClassVar[Sequence[str]] = ()
    """The modes in which `fast_path` can run."""
    prelude: ClassVar[str] = ""
    """How the script of a recorded op begins. `steps/script.py` says what it defines."""

    def __init__(self) -> None:
        places.LIBRARIES.update(self.libraries)
        holders.MODEL_CLASSES.update(self.model_classes)
        nests.OPENERS.append(self.opened)

    @abstractmethod
    def owns(self, value: Any) -> bool:
        """Whether it is one of its arrays or variables."""

    @abstractmethod
    def function(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> "Function":
        """It runs `fn` once. One that is not written in this framework raises, or has no forms."""

    def protect(self, guard: Guard) -> None:  # noqa: B027
        """Tell the guard of all state that a run could change, beyond Python's own objects."""

    def ops_run(self, guard: Guard) -> int:
        """How many so far, if it is a framework that takes the arrays of others."""
        return 0

    def array_of(self, value: Any) -> Any:
        """One that it owns, in NumPy if that can hold it."""
        return np.asarray(value)

    def opened(self, nest: Any) -> nests.Opened | None:
        """The parts of a container of its own, and the means to rebuild it."""
        return None

    def wide(self) -> AbstractContextManager[object]:
        """In which float64 can be used."""
        return nullcontext()

    def uncached(self) -> AbstractContextManager[object]:
        """In which a compiled function sees what it closes over anew."""
        return nullcontext()

    def devices(self) -> Mapping[str, Any]:
        """By names such as `gpu:0`."""
        return {}

    def record(self, function: Any, order: RecordOrder) -> RecordedStep:
        """One run, op by op."""
        raise Unrecorded("Its framework does not record ops.")

    def fast_path(
        self, function: Any, step: RecordedStep, mode: str, device: Any
    ) -> Callable[[Values], Results]:
        """It gives the sum of the gradients taken for each source, with the step's own draws.

        The mode is one of `compilers`, `AS_WRITTEN`, or the name of a device or a precision.
        """
        raise NotImplementedError("its framework has no other way to run it")

    def handed(self, function: Any, step: RecordedStep) -> tuple[list[Results], list[Array]]:
        """In a run as it is written: the gradients that reach an optimiser, for each source, from
        each device that has its own; and the arrays that the step returns."""
        raise NotImplementedError("its framework cannot show what an optimiser is given")

    def step_of(self, guard: Guard) -> None:  # noqa: B027
        """If the guard's subjects are a model of its own and a batch, put its step there."""

    def ops_of(self, spelled: str, operands: Mapping[str, Array]) -> set[str]:
        """The names of the ops that this expression runs."""
        return set()

    def recast(
        self, function: "Function", paths: Sequence[str], policy: str
    ) -> AbstractContextManager[bool]:
        """In which its layers on these paths have a dtype policy. It tells if there are any."""
        return nullcontext(False)

    def explain_none(self, function: Any, chosen: Sequence[int]) -> dict[int, Lost]:
        """For those of these leaves, which no op leads from, that it can explain."""
        return {}

    def kinks(self, function: Any, values: Values) -> Counter[str]:
        """How many entries sit exactly on a kink, by the rule that covers it."""
        return Counter()

    def names_of(self, op: str) -> set[str]:
        """What its own code calls the op of this row."""
        return {op.rpartition(".")[2]}


@dataclass(frozen=True, eq=False)
class Parameter:
    """A real or complex array that the function is differentiated by."""

    name: str
    value: Array
    position: int | None
    """Among the leaves of the arguments. A captured variable has none."""
    is_variable: bool = False


class Function(ABC):
    """The user's function as a map between NumPy arrays. A subclass needs `run`, and to fill in
    `leaves` and `forms`; the rest makes the checks sharper, or quicker."""

    def __init__(
        self, live: Live, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]
    ) -> None:
        self.live, self.guard, self.fn, self.args = live, guard, fn, tuple(args)
        self.names, self.arguments = flat_arguments(fn, args, self.convert)
        self.leaves: list[Parameter] = []
        self.forms: list[Array] = []
        """Zeros in the shape and dtype of each real or complex output."""
        self.inner_dtypes: Collection[np.dtype[Any]] = ()
        self.variables: dict[int, Any] = {}
        """The framework's own objects, by the index of their leaf."""
        self.overwritten: Collection[int] = ()
        """The leaves that are variables which the function itself writes."""
        self.state: Collection[int] = ()
        """The leaves that stand among the weights, and are known not to be trained."""
        self.takes_gradients = False
        self.has_aux = False

    @property
    def values(self) -> list[Array]:
        return [leaf.value for leaf in self.leaves]

    @property
    def eps(self) -> float:
        """Of the coarsest float that the function was seen to use."""
        return eps_of(*{x.dtype for x in (*self.values, *self.forms)}, *self.inner_dtypes)

    def convert(self, array: Array) -> Any:
        return array

    def call(self, inputs: Sequence[Any] = ()) -> Any:
        """With these in the places of the leaves that are arguments, if they are given."""
        arguments = list(self.arguments)
        for leaf, value in zip(self.leaves, inputs, strict=False):
            if leaf.position is not None and not leaf.is_variable:
                arguments[leaf.position] = value
        return self.fn(*replace_leaves(self.args, arguments))

    def result(self, inputs: Sequence[Any] = ()) -> Any:
        """Of a step's `(loss, anything)` or its logs, only the loss."""
        result = self.call(inputs)
        is_pair = isinstance(result, tuple | list) and len(result) > 1
        first = (
            result[0] if is_pair else result.get("loss") if isinstance(result, Mapping) else None
        )
        is_loss = getattr(first, "shape", None) == () and "float" in str(
            getattr(first, "dtype", "")
        )
        self.has_aux = self.guard.reads_steps and is_loss
        return first if self.has_aux else result

    @abstractmethod
    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        """It takes a value for each leaf, and a set of cotangents for each order.

        With no cotangents it returns the outputs. With `[c]` it returns the gradient of
        `<c, outputs>`, with `[c, d]` that of `<d, gradient>`, and so on. A complex number counts as
        two real ones, which is TensorFlow's convention.
        """

    def widenings(self) -> Iterator[Run]:
        """Ways to run in float64, cheapest first. Any of them may raise or be unfaithful."""

        def run(values: Values, seeds: Sequence[Values]) -> Results:
            with self.live.wide():
                return self.run([widen(x) for x in values], seeds)

        yield run

    def standing_in(self, fn: Callable[..., Any]) -> Self:
        """Another function of the same leaves."""
        other = copy.copy(self)
        other.fn = fn
        return other

    def unread_weights(self, layers: Collection[str]) -> list[str]:
        """The names of the trainable variables of these layers that it never reads."""
        found = {}
        for _, model in holders.within_reach([self.fn, *self.args], holders.is_model):
            for weight in model.trainable_variables if model.name in layers else ():
                found[id(getattr(weight, "_value", weight))] = found[id(weight)] = weight
        read = {id(found.get(id(variable))) for variable in self.variables.values()}
        unread = {id(weight): weight for weight in found.values() if id(weight) not in read}
        return self.names_for(list(unread.values()))

    def names_for(self, variables: Sequence[Any]) -> list[str]:
        """For one that was given no name, the code's own says more than the default."""
        names = [str(getattr(x, "path", x.name)).removesuffix(":0") for x in variables]
        nameless = {id(x) for x, name in zip(variables, names, strict=True) if name == "Variable"}
        found = holders.within_reach(self.fn, lambda x: id(x) in nameless) if nameless else []
        known = {id(variable): name for name, variable in found}
        return [known.get(id(x), name) for x, name in zip(variables, names, strict=True)]


class Enough(BaseException):
    """Ends a step once its gradient is known. Keras would reword an `Exception`."""


class Unrecorded(Exception):
    """Why a function cannot be run again as it was: op by op, or compiled."""


class Refusal(UsageError):
    """The user's function raised, at the very arguments that the user gave."""

    def __init__(self, fn: Callable[..., Any], why: str) -> None:
        super().__init__(f"{title_of(fn)} does not run on the arguments given: {why}")
        self.why = why


@contextmanager
def refusing(fn: Callable[..., Any]) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        raise Refusal(fn, describe(error)) from error


def quoted(error: BaseException) -> str:
    """A message may hold the user's data, so saved reports leave out what is in these marks."""
    return f"“{describe(error).replace('”', ' ')}”"


def describe(error: BaseException) -> str:
    words = re.sub(r"\x1b\[\d*m", "", str(error)).split()  # Keras puts some in bold.
    return f"{type(error).__name__}: {cut(' '.join(words), 300)}"


def flat_arguments(
    fn: Callable[..., Any], args: Sequence[Any], convert: Callable[[Any], Any]
) -> tuple[list[str], list[Any]]:
    """The names of the leaves of `args`, and the leaves, with NumPy's numbers converted.

    Python floats are the inputs where no array is; beside one, they are settings.
    """
    named = named_arguments(fn, args)
    leaves = [leaf for _, leaf in named]
    if not any(re.search("float|complex", str(getattr(leaf, "dtype", ""))) for leaf in leaves):
        dtypes = {float: np.float32, complex: np.complex64}
        leaves = [np.asarray(x, dtypes[type(x)]) if type(x) in dtypes else x for x in leaves]
    return [name for name, _ in named], [convert(x) if _is_numeric(x) else x for x in leaves]


def could_be_input(leaf: Any) -> bool:
    """Whether a user might expect this argument to be checked, and so must be told if it is not."""
    return hasattr(leaf, "dtype") or isinstance(leaf, float | complex)


def _is_numeric(leaf: Any) -> bool:
    """A lone NumPy integer is left as it is, since it may be an axis or a size."""
    if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "iub":
        return True
    return isinstance(leaf, np.ndarray | np.generic) and is_inexact(leaf.dtype)
