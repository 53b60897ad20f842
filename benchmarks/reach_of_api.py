"""The differentiable public functions that have no row, and the parameters that no row varies.

    python benchmarks/reach_of_api.py tf|jax|keras

The functions of `MODULES` are wrapped to note their arguments, and each row's forward script is run
on its stored calls and on 40 drawn ones. A function has a row if a script itself calls it, by any
of its names, and does not raise. A parameter of such a function is varied if it is given a float
tensor, or has two values, of which its default may be one. unreached.toml says which functions have
no derivative, and why some parameters are left alone.
"""

import argparse
import functools
import importlib
import inspect
import os
import random
import re
import sys
import textwrap
from collections import defaultdict

import numpy as np
from reach import REASONS

from tapecheck.core.strength import Share
from tapecheck.frameworks import parse_subject
from tapecheck.ops.table import OPS
from tapecheck.probes.batch import Batch
from tapecheck.probes.calls import example, small_calls
from tapecheck.probes.printer import applies, inputs_for, script_for

# Those that compute with tensors. The others read files, place work, keep state or debug.
MODULES = {
    "tf": "tf tf.math tf.math.special tf.nn tf.nn.experimental tf.linalg tf.signal tf.image "
    "tf.sparse tf.ragged tf.random tf.experimental.numpy",
    "jax": "jax.numpy jax.numpy.linalg jax.numpy.fft jax.lax jax.lax.linalg jax.nn jax.image "
    "jax.ops jax.random jax.scipy.special jax.scipy.linalg jax.scipy.sparse.linalg jax.scipy.fft "
    "jax.scipy.signal jax.scipy.ndimage jax.scipy.integrate jax.scipy.stats",
    "keras": "keras.ops keras.ops.image keras.activations keras.losses keras.layers",
}
SUBJECTS = {"tf": "tf", "jax": "jax", "keras": "keras,backend=tensorflow"}
DRAWN = 40
SCRIPT = "<a row's script>"


def modules(library):
    for path in MODULES[library].split():
        root, *rest = path.split(".")
        if root == "jax":
            module = importlib.import_module(path)
        else:
            root = importlib.import_module("tensorflow" if root == "tf" else root)
            module = functools.reduce(getattr, rest, root)
        yield path, module
        if path == "jax.scipy.stats":  # Each distribution is a module.
            laws = inspect.getmembers(module, inspect.ismodule)
            yield from ((f"{path}.{name}", law) for name, law in laws)


def public(library):
    """Each function, and each class of Keras's, with the places at which it has a name."""
    places = defaultdict(list)
    for path, module in modules(library):
        for name in dir(module):
            thing = None if name.startswith("_") else getattr(module, name, None)
            is_type = inspect.isclass(thing) or type(thing).__module__ in ("typing", "types")
            if callable(thing) and (library == "keras" or not is_type):
                places[thing].append((f"{path}.{name}", module))
    return places


def parameters(thing):
    try:
        signature = inspect.signature(thing)
    except ValueError:
        return inspect.Signature()
    kept = [x for x in signature.parameters.values() if x.kind is not x.VAR_KEYWORD]
    return signature.replace(parameters=kept)


def holds_floats(value):
    if isinstance(value, list | tuple):
        return any(map(holds_floats, value))
    is_tensor = hasattr(value, "shape") and not isinstance(value, np.ndarray | type)
    return is_tensor and bool(re.search("float|complex", str(getattr(value, "dtype", ""))))


class Watch:
    """For each function that a script has called, the values of its parameters."""

    def __init__(self, library):
        self.places = public(library)
        self.seen, self._pending = {}, []
        for thing, places in self.places.items():
            if inspect.isclass(thing):
                thing.__init__ = self._noting(thing, thing.__init__, skipped=1)
            else:
                for name, module in places:
                    setattr(module, name.rpartition(".")[2], self._noting(thing, thing))

    def _noting(self, thing, function, skipped=0):
        @functools.wraps(function, updated=())
        def noted(*args, **kwargs):
            if sys._getframe(1).f_code.co_filename == SCRIPT:
                self._pending.append((thing, args[skipped:], kwargs))
            return function(*args, **kwargs)

        if skipped:  # Keras reads it without looking inside a wrapper.
            noted.__signature__ = inspect.signature(function)
        return noted

    def run(self, source, inputs, library):
        self._pending = []
        framework = sys.modules["jax" if library == "jax" else "tensorflow"]
        scope = {"np": np, "nan": np.nan, "inf": np.inf, "tf": framework, "jax": framework}
        scope["jnp"] = getattr(framework, "numpy", None)
        try:
            exec(compile(source, SCRIPT, "exec"), scope)
            program = functools.partial(scope["program"], framework)
            # JAX need only trace it.
            framework.eval_shape(program, *inputs) if library == "jax" else program(*inputs)
        except Exception:  # The subject lacks the call.
            return
        for thing, args, kwargs in self._pending:
            signature = parameters(thing)
            named = {name: x for name, x in kwargs.items() if name in signature.parameters}
            bound = signature.bind_partial(*args[: 99 if signature.parameters else 0], **named)
            bound.apply_defaults()
            values = self.seen.setdefault(thing, defaultdict(set))
            for name, value in bound.arguments.items():
                values[name] |= {"one", "another"} if holds_floats(value) else {shown(value)}


def shown(value):
    code = getattr(value, "__code__", None)
    return repr(code.co_code if code else value)


def watched(library):
    os.environ["KERAS_BACKEND"] = "tensorflow"
    watch, subject, rng = Watch(library), parse_subject(SUBJECTS[library]), random.Random(0)
    if library == "jax":
        sys.modules["jax"].config.update("jax_enable_x64", True)
    for op in (op for op in OPS.values() if applies(op, subject)):
        count = 0 if not op.rule else 2 if op.elementwise else DRAWN
        for call in {*op.calls, *(example(small_calls(op), rng) for _ in range(count))}:
            dtype = "float32" if "float32" in op.dtypes else op.dtypes[0]
            [probe] = Batch(op, call, dtype, "gradient", op.names, "drawn", 0).probes(rng)
            if script := script_for(probe, None, subject):
                watch.run(script.source, inputs_for(probe, None), library)
    return watch


def reason(reasons, text):
    return next((why for why, pattern in reasons.items() if re.search(pattern, text)), None)


def shares(library):
    watch, functions, arguments = watched(library), defaultdict(list), defaultdict(list)
    aside = REASONS["keras" if library == "keras" else "functions"]
    for thing, [(name, _), *_] in watch.places.items():
        if thing not in watch.seen:
            why = reason(aside, name)
            functions[f"Set aside: {why}" if why else "No row"].append(name)
        elif not reason(aside, name):
            functions["With a row"].append(name)
            for parameter in parameters(thing).parameters:
                text, is_varied = f"{name}({parameter})", len(watch.seen[thing][parameter]) > 1
                why = reason(REASONS["parameters"], text)
                arguments["Varied" if is_varied else why or "Never varied"].append(text)
    part = len(functions.pop("With a row"))
    yield Share("functions have a row", part, part + len(functions["No row"]), functions)
    whole, varied = sum(map(len, arguments.values())), len(arguments.pop("Varied"))
    yield Share("of their parameters are varied", varied, whole)
    part = whole - len(arguments["Never varied"])
    yield Share("are varied or have a reason", part, whole, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("framework", choices=MODULES)
    measured = list(shares(parser.parse_args().framework))
    for why, names in (item for share in measured for item in share.rest.items()):
        print(textwrap.fill(f"{why} ({len(names)}): {', '.join(names)}", 100), end="\n\n")
    print(*measured, sep="\n")


if __name__ == "__main__":
    main()
