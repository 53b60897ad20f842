"""Custom gradients: a whole function, recorded as one op with the user's backward function."""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import reftape.nest as nest
from reftape.door import Gradient, convert_to_tensor, record, setting, thread, unrecorded
from reftape.ops.arrays import identity
from reftape.tape import GradientTape
from reftape.variables import Variable

Function = Callable[..., Any]


def custom_gradient(f: Function | None = None) -> Function:
    """Decorate a function that returns its result and `grad_fn` (CUSTOM-01)."""
    return custom_gradient if f is None else _Customised(f)


class _Customised:
    """It is a class so that, on a method, `self` is bound first and counts as no argument."""

    def __init__(self, f: Function) -> None:
        functools.update_wrapper(self, f)
        self._f = f

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else _Customised(MethodType(self._f, instance))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        used: dict[int, Variable] = {}
        with setting(variable_logs=[*thread.variable_logs, used]):
            result, grad_fn = self._f(*args, **kwargs)  # CUSTOM-09: the body is recorded as usual.
        arguments = nest.flatten(args)
        passed = {id(leaf) for leaf in arguments + nest.flatten(kwargs)}
        variables = [variable for variable in used.values() if id(variable) not in passed]
        if variables and not _accepts_variables(grad_fn):  # CUSTOM-06
            raise TypeError("The function uses variables, so its grad_fn must accept `variables`.")

        # The op's inputs are these alone: keywords and closures get nothing (CUSTOM-08). A tape
        # that takes the op forgets that `identity` made the outputs, which cuts the body off. A
        # tape that tracks none of the inputs does not take it, and differentiates the body.
        outputs = [identity(convert_to_tensor(leaf)) for leaf in nest.flatten(result)]
        inputs = [convert_to_tensor(leaf) for leaf in arguments + variables]
        backward = functools.partial(_call_grad_fn, grad_fn, len(arguments), variables)
        record("custom_gradient", inputs, outputs, backward)
        return nest.pack_sequence_as(result, outputs)


def _accepts_variables(grad_fn: Function) -> bool:
    parameters = inspect.signature(grad_fn).parameters.values()
    return any(each.name == "variables" or each.kind is each.VAR_KEYWORD for each in parameters)


def _call_grad_fn(
    grad_fn: Function,
    arguments: int,
    variables: list[Variable],
    cotangents: Sequence[Gradient],
    needed: Sequence[bool],
) -> list[Gradient]:
    """Only the number of gradients is checked (CUSTOM-03, CUSTOM-04)."""
    if variables:
        of_arguments, of_variables = grad_fn(*cotangents, variables=variables)
    else:
        of_arguments, of_variables = grad_fn(*cotangents), []  # CUSTOM-07
    of_arguments = nest.flatten(of_arguments)
    if len(of_variables) != len(variables):
        raise ValueError(f"grad_fn must return a gradient for each of {len(variables)} variables.")
    if len(of_arguments) != arguments:
        raise ValueError(f"grad_fn must return a gradient for each of {arguments} arguments.")
    if not isinstance(of_variables, list):
        raise TypeError("grad_fn must return the gradients of the variables in a list.")
    return [*of_arguments, *of_variables]


def grad_pass_through(f: Function) -> Function:
    """`f`, with the identity as its gradient (CUSTOM-13)."""

    def grad_fn(*cotangents: Gradient, variables: Sequence[Variable] = ()) -> Any:
        return (cotangents, [None] * len(variables)) if variables else cotangents

    return custom_gradient(lambda *args, **kwargs: (f(*args, **kwargs), grad_fn))


def recompute_grad(f: Function) -> Function:
    """`f`, saving nothing: the backward pass runs it again, on current variables (CUSTOM-14)."""

    def refuse(*cotangents: Gradient, **variables: Any) -> Any:
        raise NotImplementedError("The gradient of recompute_grad cannot be differentiated.")

    @functools.wraps(f)
    def forward(*args: Any, **kwargs: Any) -> tuple[Any, Function]:
        with unrecorded():
            result = f(*args, **kwargs)

        def grad_fn(*cotangents: Gradient, variables: Sequence[Variable] = ()) -> Any:
            def rerun(*seeds: Gradient) -> tuple[Any, Function]:
                with GradientTape() as tape:
                    copies = nest.map_structure(identity, args)
                    tape.watch([copies, variables])
                    again = f(*copies, **kwargs)
                return tape.gradient(again, (copies, list(variables)), seeds, "zero"), refuse

            return custom_gradient(rerun)(*cotangents)

        return result, grad_fn

    return custom_gradient(forward)
