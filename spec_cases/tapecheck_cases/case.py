"""A case: a small function that shows one behaviour, and the answer that a rule demands of it."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any, Literal, get_args

from tapecheck_cases import source
from tapecheck_cases.errors import CaseError
from tapecheck_cases.expected import Raises, Slices, leaves, settle
from tapecheck_cases.needs import needs_of

Standing = Literal["documented", "observed", "accidental"]
Library = Literal["tf", "jax", "torch"]

EAGER = ("eager",)
NOT_XLA = ("eager", "function")

_MODES = {
    "tf": ("eager", "function", "xla"),
    "jax": ("eager", "jit"),
    "torch": ("eager", "compile"),
}
_PARAMETERS = {"tf": [["tf"]], "jax": [["jax", "jnp"], ["jax"]], "torch": [["torch"]]}
_IN_SCOPE = {"tf": {"np"}, "jax": {"np", "jnp"}, "torch": {"np"}}
_COMPILERS = {"tf": "function", "jax": "jit", "torch": "compile"}
_DEFAULT_FLOAT = {"tf": "float32", "jax": "float64", "torch": "float32"}
_WORD = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_SHIPPED = Path(__file__).with_name("families")
_NOT_GIVEN: Any = object()


@dataclass(frozen=True, eq=False)
class Example:
    """A case in the words of one library."""

    library: Library
    function: FunctionType
    expected: Any
    """A `Raises`, or a nest over None, plain values, arrays and `Slices`."""
    modes: frozenset[str]
    other_needs: frozenset[str] = frozenset()
    later: "Example | None" = None
    """What later releases give instead, by design."""

    @cached_property
    def body(self) -> str:
        return source.body_of(self.function)

    @cached_property
    def needs(self) -> frozenset[str]:
        needs = {*needs_of(self.body, self.library), *self.other_needs}
        if isinstance(self.expected, Raises) and "." in self.expected.path:
            needs.add(self.expected.path)
        if any(isinstance(leaf, Slices) for leaf in leaves(self.expected)):
            needs.add("IndexedSlices")
        return frozenset(needs)

    def source(self, mode: str = "eager") -> str | None:
        """The text of `program` for a mode, or None if the behaviour is not one of that mode."""
        if mode not in self.modes:
            return None
        compiles_itself = _COMPILERS[self.library] in self.needs
        if mode == "eager" or compiles_itself:
            return source.eager_program(self.body, self.library)
        if self.library == "torch" or not source.can_be_traced(self.body):
            return None
        return source.compiled_program(self.body, self.library, mode)


@dataclass(frozen=True)
class Twin:
    example: Example
    remark: str
    differs: bool


@dataclass(eq=False, kw_only=True)
class Case:
    family: str
    name: str
    rule: str
    standing: Standing
    sentence: str
    tf: Example
    twins: dict[str, Twin] = field(default_factory=dict)
    """By library."""
    fresh: bool = False
    native: bool = False

    @property
    def id(self) -> str:
        return f"{self.family}/{self.name}"

    @property
    def jax(self) -> Twin | None:
        return self.twins.get("jax")

    def __repr__(self) -> str:
        return f"<Case {self.id}>"

    def twin(
        self,
        *,
        expect: object = _NOT_GIVEN,
        raises: type[BaseException] | str | None = None,
        differs: bool = False,
        modes: Collection[str] | None = None,
        later: Mapping[str, Any] | None = None,
    ) -> Callable[[Callable[..., object]], None]:
        """Decorate the same intent in other words, as `def _(jax, jnp)` or `def _(torch)`.

        Its docstring is a remark for porters. `differs` says that it has another convention, so
        that a literal port would change the answer. `later` has the `expect` or `raises` of
        releases that changed it on purpose: that answer is noted as a change, and fails no run.
        """

        def attach(function: Callable[..., object]) -> None:
            library: Library = (
                "torch" if "torch" in inspect.signature(function).parameters else "jax"
            )
            try:
                if library in self.twins:
                    raise CaseError("the case already has one")
                example = _example(library, function, expect, raises, modes, ())
                if later:
                    now = _expected(library, later.get("expect", _NOT_GIVEN), later.get("raises"))
                    example = replace(example, later=replace(example, expected=now))
            except CaseError as error:
                raise CaseError(f"{_place(function)}the twin of {self.id}: {error}") from None
            self.twins[library] = Twin(example, _docstring(function), differs)

        return attach


def case(
    rule: str | None = None,
    standing: Standing = "observed",
    *,
    expect: object = _NOT_GIVEN,
    raises: type[BaseException] | str | None = None,
    family: str | None = None,
    modes: Collection[str] | None = None,
    needs: Collection[str] = (),
    fresh: bool = False,
    native: bool = False,
) -> Callable[[Callable[..., object]], Case]:
    """Decorate `def behaviour(tf)`, whose docstring says in one sentence what it shows.

    Only the function's text reaches a subject, so it may use `tf`, `np` and its own imports.

    Args:
        rule: The id of the rule that it shows. By default, the family in capitals.
        standing: Whether the behaviour is documented, only observed, or looks accidental.
        expect: What it returns. A float is a float32 scalar; see also `array` and `slices`.
        raises: Or what it raises: a class, its name, or a path such as `errors.InternalError`.
        family: The first part of its id. By default, the name of its module.
        modes: Those of `eager`, `function` and `xla` in which it holds. By default, all.
        needs: What a subject must have beyond what the function's text names.
        fresh: It reads state that lasts as long as the process, so it gets a new one.
        native: It is about TensorFlow's own runtime, which another tape need not imitate.
    """
    if callable(rule):
        raise CaseError(f"{_place(rule)}`@case` needs arguments, as in `@case(expect=6.0)`")

    def define(function: Callable[..., object]) -> Case:
        name = getattr(function, "__name__", repr(function))
        try:
            example = _example("tf", function, expect, raises, modes, needs)
            if standing not in get_args(Standing):
                raise CaseError(f"{standing!r} is no standing; use {_either(get_args(Standing))}")
            its_family = _word("family", _family_of(example.function) if family is None else family)
            return Case(
                family=its_family,
                name=_word("name", name),
                rule=_word("rule id", its_family.upper() if rule is None else rule),
                standing=standing,
                sentence=_docstring(function) or name.replace("_", " ").capitalize() + ".",
                tf=example,
                fresh=fresh,
                native=native,
            )
        except CaseError as error:
            raise CaseError(f"{_place(function)}case `{name}`: {error}") from None

    return define


def _family_of(function: FunctionType) -> str:
    """The name of its module or, in a shipped family of several modules, of their package."""
    folder = Path(function.__code__.co_filename).parent
    return folder.name if folder.parent == _SHIPPED else function.__module__.rpartition(".")[2]


def _example(
    library: Library,
    function: Callable[..., object],
    expect: object,
    raises: type[BaseException] | str | None,
    modes: Collection[str] | None,
    needs: Collection[str],
) -> Example:
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        raise CaseError("it must be a plain function, made by `def`")
    if hasattr(function, "__wrapped__"):
        raise CaseError("another decorator would not travel with its text; use it inside instead")
    if list(inspect.signature(function).parameters) not in _PARAMETERS[library]:
        raise CaseError(f"its parameters must be ({', '.join(_PARAMETERS[library][0])})")
    if outside := sorted(source.outside_names(function) - _IN_SCOPE[library]):
        raise CaseError(
            f"it uses `{outside[0]}` from outside, but only its own text reaches a subject; "
            "define or import that inside the function"
        )
    known = _MODES[library]
    chosen = known if modes is None else _strings("modes", modes)
    if not chosen or not set(chosen) <= set(known):
        raise CaseError(f"`modes` must be some of {_either(known)}, not {modes!r}")
    expected = _expected(library, expect, raises)
    return Example(
        library, function, expected, frozenset(chosen), frozenset(_strings("needs", needs))
    )


def _expected(library: Library, expect: object, raises: object) -> Any:
    if (expect is _NOT_GIVEN) == (raises is None):
        raise CaseError("give exactly one of `expect=` and `raises=`")
    if raises is None:
        return settle(expect, _DEFAULT_FLOAT[library])
    if isinstance(raises, type) and issubclass(raises, BaseException):
        return Raises(raises.__name__)
    if isinstance(raises, str) and all(part.isidentifier() for part in raises.split(".")):
        return Raises(raises.removeprefix(f"{library}."))
    raise CaseError(f"`raises` must be an exception class or its name, not {raises!r}")


def _strings(parameter: str, value: object) -> list[str]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, Collection) or not all(isinstance(item, str) for item in items):
        raise CaseError(f"`{parameter}` must be a list of strings, not {value!r}")
    return list(items)


def _word(what: str, value: object) -> str:
    if not isinstance(value, str) or not _WORD.fullmatch(value):
        raise CaseError(f"the {what} {value!r} must be made of ASCII letters, digits and `_.-`")
    return value


def _either(choices: Collection[str]) -> str:
    return ", ".join(map(repr, choices))


def _docstring(function: Callable[..., object]) -> str:
    return " ".join((function.__doc__ or "").split())


def _place(function: object) -> str:
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}: " if code else ""
