"""Turning a faulty part into a whole subject."""

import re

import reftape
from reftape import door

PLANTED = {}
RULES = {}


class Wrapper:
    """A library with some of its names replaced."""

    def __init__(self, library, **replaced):
        self._library = library
        vars(self).update(replaced)

    def __getattr__(self, name):
        return getattr(self._library, name)


def fault(rule, replaces="custom_gradient"):
    """Plant a subclass of the tape, of `Variable` or of `Interceptor`, or a function of `tf`."""

    def plant(part):
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", part.__name__).lower()
        PLANTED[name] = Wrapper(reftape, **_replaced_by(part, replaces))
        RULES[name] = rule
        return part

    return plant


def _replaced_by(part, function):
    if not isinstance(part, type):
        return {function: part}
    if issubclass(part, reftape.Variable):
        return {"Variable": part}
    if issubclass(part, reftape.GradientTape):
        return {"GradientTape": part}

    class Intercepted(reftape.GradientTape):
        """The fault sits in the backward pass, so it holds for every spelling of an op."""

        def gradient(self, *args, **options):
            with door.setting(interceptor=part()):
                return super().gradient(*args, **options)

    return {"GradientTape": Intercepted}


class Answering(reftape.GradientTape):
    """A tape whose `answer` may alter each gradient on its way out."""

    calls = 0

    def gradient(self, target, sources, output_gradients=None, unconnected_gradients="none"):
        self.calls += 1
        self.target, self.sources = target, sources
        gradients = super().gradient(target, sources, output_gradients, unconnected_gradients)
        return reftape.nest.map_structure(self.answer, gradients, sources)

    def answer(self, gradient, source):
        return gradient


def dense(gradient):
    return reftape.convert_to_tensor(gradient)


def zeros_for(source):
    return reftape.zeros(source.shape, source.dtype)
