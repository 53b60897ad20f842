"""Drawing the values of a program: its leaves, and ops that suit what is there."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from tapecheck.core.arrays import Array, numpy_dtype, real_dtype
from tapecheck.tapes.generator.options import EMPTY_FAMILY, GeneratorOptions
from tapecheck.tapes.generator.swarm import SwarmRandom
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import COMPLEX_OPS, CUSTOM_OPS, DTYPES, Form, Shape
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import ACCUMULATOR, expression_needs

_NUMBERS = (2.0, 0.5, 3.0, -1.5)
_LARGEST_OPERAND = 50
_MOST_LEAVES = 6

# How often an op is drawn, if not once. Most gradients should be neither None nor zero.
_WEIGHTS = {
    "multiply": 7.0,
    "add": 3.0,
    "subtract": 1.5,
    "matmul": 3.0,
    "sin": 2.0,
    "square": 1.5,
    "math.reduce_min": 0.5,
    "floor": 0.3,
    "sign": 0.3,
    "zeros_like": 0.15,
    "stop_gradient": 0.6,
    "convert_to_tensor": 0.5,
    "custom_gradient": 8.0,
    "grad_pass_through": 1.5,
    "recompute_grad": 1.5,
}
_BROADCASTING_OPS = ("add", "subtract", "divide", "pow", "maximum", "minimum", "where")
_CURVED_OPS = ("sin", "cos", "tanh", "exp", "sqrt", "math.log", "nn.sigmoid", "nn.softplus")
_KINKED_OPS = ("abs", "nn.relu", "maximum", "minimum", "reduce_max", "math.reduce_min")
FLAT_OPS = ("stop_gradient", "floor", "sign", "zeros_like")
# Ops that can be repeated without leaving their domain or overflowing.
_TAME_OPS = ("add", "subtract", "sin", "cos", "tanh", "negative", "maximum", "minimum", "identity")


class ValueGenerator:
    def __init__(
        self, run: ReferenceRun, swarm: SwarmRandom, options: GeneratorOptions, *, is_positive: bool
    ) -> None:
        """If `is_positive`, so is every leaf, and one can stand in for another in any op."""
        self.is_positive = is_positive
        self.run, self.swarm, self.options = run, swarm, options
        self.dtype = swarm.weighted(options.main_dtypes)
        is_empty = not options.is_frugal and swarm.chance(0.02)
        self.likes_jacobians = swarm.enabled("jacobian", options.share_of_jacobians)
        batched = [family for family in options.families if len(family[0]) > 1]
        families = batched if batched and self.likes_jacobians and swarm.chance(0.5) else None
        self.family = EMPTY_FAMILY if is_empty else swarm.choice(families or options.families)
        if options.is_shared:
            # JAX compiles for each dtype as well, so a corpus ties the two choices together.
            self.family = options.families[swarm.choice((0, 1 + (self.dtype == "float32")))]
        every = [op for op in options.forms if op not in COMPLEX_OPS or DTYPES[self.dtype] == "c"]
        every = every or list(options.forms)  # Only complex ops were asked for.
        usual = [op for op in every if op not in CUSTOM_OPS]
        can_push = bool(usual) and options.has(f"{ACCUMULATOR}.jvp")
        self.is_forward = swarm.enabled("forward", 0.06 * options.share_of_traces) and can_push
        if self.is_forward:
            # TensorFlow traces a function for each op and shape that an accumulator meets.
            self.family = swarm.choice((((),), ((),), ((2,),)))
        self.private: set[str] = set()
        """Seeds and tangents, which ops leave alone."""
        self._count = 0
        self._is_tame: dict[str, bool] = {}
        has_custom = not usual or (swarm.enabled("custom", 0.14) and not self.is_forward)
        self._ops = {op: _WEIGHTS.get(op, 1.0) for op in (every if has_custom else usual)}
        if self.is_forward and "multiply" in self._ops:
            self._ops["multiply"] += 25  # Products are where the terms of a jvp meet.
        self._has_ties = not self.is_positive and swarm.chance(0.18)
        for op in self._ops.keys() & _KINKED_OPS if self._has_ties else ():
            self._ops[op] += 10
        is_wide = len(self.family[0]) > 1 and not self.is_forward
        self._broadcasts = is_wide and swarm.enabled("broadcast", 0.3)
        for op in self._ops.keys() & _BROADCASTING_OPS if self._broadcasts else ():
            self._ops[op] += 8
        if swarm.enabled("favourite op", 0.4):
            self._ops[swarm.choice(list(self._ops))] += 12

    def name(self, letter: str) -> str:
        self._count += 1
        return f"{letter}{self._count}"

    def leaf(self, kind: Any = None, dtype: str | None = None, shape: Shape | None = None) -> str:
        swarm = self.swarm
        kind = kind or swarm.weighted(self.options.leaf_kinds)
        if shape is None:
            is_usual = not self.run.leaves or swarm.chance(0.2 if self._broadcasts else 0.6)
            shape = self.family[0] if is_usual else swarm.choice(self.family)
        name = self.name("x" if kind == "constant" else "v")
        self.run.add_leaf(s.Leaf(name, kind), self._value(dtype or self.dtype, shape))
        return name

    def constant_like(self, name: str) -> str:
        made = self.leaf("constant", *self.run.layout(name))
        self.private.add(made)
        return made

    def _value(self, dtype: str, shape: Shape) -> Array:
        swarm, size = self.swarm, int(np.prod(shape))
        if DTYPES[dtype] == "c":
            real, imag = (self._value(real_dtype(dtype), shape) for _ in range(2))
            return np.array(real + 1j * imag, dtype)
        entries: Sequence[float]
        if DTYPES[dtype] in "ib":
            entries = [swarm.randint(1, 4) for _ in range(size)]
        elif self._has_ties:
            entries = [swarm.choice((0, 0, 1, 1, 2, -1)) for _ in range(size)]
        else:
            signs = (1,) if self.is_positive or swarm.chance(0.5) else (1, -1)
            entries = [swarm.choice(signs) * swarm.randint(30, 220) / 100 for _ in range(size)]
        return np.array(entries, numpy_dtype(dtype)).reshape(shape)

    def operands(self) -> list[str]:
        """What an op may read, oldest first."""
        return [name for name in self.run.values if name not in self.private and self._suits(name)]

    def _suits(self, name: str) -> bool:
        if name not in self._is_tame or self.run.is_variable(name):
            value = self.run.values[name]
            is_moderate = bool((np.abs(value) < _LARGEST_OPERAND).all())
            self._is_tame[name] = is_moderate and self.options.allows_shape(value.shape)
        return self._is_tame[name]

    def lead(self, pool: list[str]) -> str:
        """An operand that usually carries on what the tapes are following."""
        run, swarm = self.run, self.swarm
        live = run.live()
        if not live or swarm.chance(0.1):
            return swarm.recent(pool) if swarm.chance(0.5) else swarm.choice(pool)
        followed = [name for name in pool if run.is_float(name) and run.follows(live[-1], name)]
        computed = [name for name in followed if not run.is_leaf(name)]
        if computed and swarm.chance(0.6 if self._has_ties else 0.9):  # The ties are in the leaves.
            return swarm.recent(computed)
        return swarm.choice(followed or pool)

    def expression(
        self,
        accepts: Callable[[Form], bool] = lambda _: True,
        like: tuple[str, Shape] | None = None,
        first: str | None = None,
    ) -> s.Expression | None:
        """An op that suits its operands, with a value `like` a dtype and shape if that is given."""
        pool = self.operands()
        if not pool:
            return None
        lead = first or self.lead(pool)
        ops = dict(self._ops)
        while ops:
            op = self.swarm.weighted(ops)
            del ops[op]
            form = self.swarm.choice(self.options.forms[op])
            if not form.takes_dtype(self.run.dtype(lead)) or not accepts(form):
                continue
            for operands in self._operand_lists(form, lead, pool, may_swap=first is None):
                if self._fits(expression := s.Expression(form.tf, operands), like):
                    return expression
        return None

    def _operand_lists(
        self, form: Form, lead: str, pool: list[str], *, may_swap: bool
    ) -> Iterator[tuple[s.Operand, ...]]:
        swarm, run = self.swarm, self.run
        if form.arity == 1:
            yield (lead,)
            return
        others: list[s.Operand] = list(swarm.sample(pool, min(4, len(pool))))
        unread = {leaf.name for leaf in run.leaves}.difference(*(step.reads for step in run.steps))
        has_room = len(run.leaves) < _MOST_LEAVES and run.is_float(lead)
        if form.is_custom and has_room and swarm.chance(0.5):
            # What a custom rule gives an operand shows best if nothing else uses that one.
            others.insert(0, self._followed_leaf(lead, is_variable=form.takes[1] == "trainable"))
        elif self.is_forward and swarm.chance(0.3):
            others.insert(0, lead)  # One tangent then enters an op twice.
        elif fresh := [name for name in pool if name in unread and name != lead]:
            others.insert(0, swarm.choice(fresh))
        elif form.numbers and swarm.chance(0.2):
            others.insert(0, swarm.choice(_NUMBERS))
        elif has_room and swarm.chance(0.1):
            others.insert(0, self.leaf(dtype=run.dtype(lead), shape=run.shape(lead)))
        for other in others:
            yield (other, lead) if may_swap and swarm.chance(0.4) else (lead, other)

    def _followed_leaf(self, like: str, *, is_variable: bool) -> str:
        """A new leaf, which the innermost tape that is recording watches."""
        run = self.run
        kind = "variable" if is_variable and "variable" in self.options.leaf_kinds else "constant"
        name = self.leaf(kind, *run.layout(like))
        if run.live() and self.options.has("GradientTape.watch"):
            run.add(s.Watch(run.live()[-1].tape, name))
        return name

    def _fits(self, expression: s.Expression, like: tuple[str, Shape] | None) -> bool:
        found = self.run.type_of(expression)
        if found is None or like not in (None, found):
            return False
        dtype, shape = found
        return (
            self.options.allows_shape(shape)
            and self.options.allows_dtype(dtype)
            and self.run.is_in_domain(expression)
            and self.options.has(*expression_needs(expression))
        )

    def apply(self, first: str | None = None) -> None:
        if expression := self.expression(first=first):
            self.run.add(s.Apply(self.name("a"), expression))

    def join(self, name: str, to: str | None = None) -> None:
        """Combine a value with what the tapes are following, so that its fate shows."""
        pool = self.operands()
        forms = [form for op in ("multiply", "add") for form in self.options.forms.get(op, ())]
        if forms and name in pool:
            form = self.swarm.choice(forms[: self.swarm.choice((2, 2, 4))])
            expression = s.Expression(form.tf, (to or self.lead(pool), name))
            if self._fits(expression, None):
                self.run.add(s.Apply(self.name("a"), expression))

    def cut(self) -> None:
        """An op that passes no gradient, on any value, and then a use that would show if it did."""
        pool = list(filter(self.run.is_float, self.operands()))
        ops = FLAT_OPS[:1] if self.swarm.chance(0.6) else FLAT_OPS
        flat = pool and self.expression(lambda form: form.op in ops, first=self.swarm.choice(pool))
        if flat:
            self.run.add(s.Apply(name := self.name("a"), flat))
            self.join(name, to=self.lead(pool))

    def repeat(self) -> None:
        """One op on a tensor and itself, then on two: a cache may take the first call for both.

        The tensor comes of a curved op, so that it has derivatives of every order to confuse.
        """
        if not (curved := self.expression(lambda form: form.op in _CURVED_OPS)):
            self.apply()
            return
        self.run.add(s.Apply(base := self.name("a"), curved))
        model = self.expression(lambda form: form.arity == 2 and form.is_plain, first=base)
        latest = base
        for _ in range(2):
            if model and self._fits(expression := s.Expression(model.form, (latest, base)), None):
                self.run.add(s.Apply(latest := self.name("a"), expression))

    def branch(self) -> None:
        run = self.run
        then = self.expression(lambda form: form.is_plain)
        otherwise = then and self.expression(lambda form: form.is_plain, like=run.type_of(then))
        conditions = [
            leaf.name
            for leaf, value in zip(run.leaves, run.inputs, strict=True)
            if leaf.kind == "constant" and leaf.name not in self.private
            if value.size and run.is_real(leaf.name)
        ]
        real = real_dtype(self.dtype)
        if then and otherwise and self.options.allows_dtype(real):
            condition = self.swarm.choice(conditions or [self.leaf("constant", real, ())])
            graph = self.options.has("cond") and self.swarm.chance(0.7)
            run.add(s.Branch(self.name("a"), condition, then, otherwise, graph))

    def loop(self) -> None:
        run, swarm = self.run, self.swarm
        tensors = [x for x in self.operands() if run.is_float(x) and not run.is_variable(x)]
        if not tensors:
            return
        start = self.lead(tensors)
        graph = self.options.has("while_loop(maximum_iterations)") and swarm.chance(0.5)
        is_long = self.options.is_eager_tape and not self.options.is_shared and swarm.chance(0.2)
        trips = swarm.randint(4, 40) if is_long else swarm.randint(1, 3)
        ops = _TAME_OPS if is_long else (*_TAME_OPS, "multiply")
        arity = 2 if graph and swarm.chance(0.6) else 1  # The least, and a second can be carried.

        def suits(form: Form) -> bool:
            return form.is_plain and form.op in ops and form.arity >= arity

        if body := self.expression(suits, run.layout(start), start):
            loop = s.Loop(self.name("a"), body, trips, graph)
            run.add(replace(loop, carries_both=run.can_carry_both(loop) and swarm.chance(0.8)))

    def nest(self, names: Sequence[str]) -> s.Nest:
        """The names in some structure, which flattens to them in any order."""
        swarm = self.swarm
        if len(names) == 1 and swarm.chance(0.75):
            return names[0]
        items: list[s.Nest] = list(names)
        while len(items) > len(s.KEYS) or (items and swarm.chance(0.25)):
            start = swarm.randrange(len(items))
            end = swarm.randint(start + 1, min(len(items), start + 3))
            items[start:end] = [self._group(items[start:end])]
        if len(items) < len(s.KEYS) and swarm.chance(0.03):
            items.insert(swarm.randint(0, len(items)), self._group([]))
        return self._group(items)

    def _group(self, items: list[s.Nest]) -> s.Group:
        return s.Group(self.swarm.choice(("list", "list", "tuple", "dict", "dict")), tuple(items))
