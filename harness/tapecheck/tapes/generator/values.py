"""Drawing the values of a program: its leaves, and ops that suit what is there."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from tapecheck.core.arrays import Array, numpy_dtype, real_dtype
from tapecheck.tapes.generator.choices import NEARLY_ALWAYS, Choices
from tapecheck.tapes.generator.options import EMPTY_FAMILY, GeneratorOptions
from tapecheck.tapes.generator.swarm import draw_swarm
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import COMPLEX_OPS, CUSTOM_OPS, DTYPES, Form, Shape
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.program.spelling import expression_needs

_NUMBERS = (2.0, 0.5, 3.0, -1.5)
_LARGEST_OPERAND = 50
_MOST_LEAVES = 6
_MOST_TRIES = 12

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
    def __init__(self, run: ReferenceRun, choices: Choices, options: GeneratorOptions) -> None:
        self.run, self.choices, self.options = run, choices, options
        # Hypothesis varies the first draw on purpose, which would make a rare feature common.
        favourite = choices.one_of(list(options.forms))
        self.swarm = choices.together(draw_swarm, choices, options)
        self.dtype = choices.weighted(options.main_dtypes)
        self.family = choices.together(self._family)
        self._forms = self._weights(favourite if choices.chance(0.4) else None)
        self.private: set[str] = set()
        """Seeds and tangents, which ops leave alone."""
        self._count = 0
        self._is_tame: dict[str, bool] = {}

    def _family(self) -> tuple[Shape, ...]:
        choices, swarm, families = self.choices, self.swarm, self.options.families
        if swarm["forward"]:
            # TensorFlow traces a function for each op and shape that an accumulator meets.
            return ((2,),) if choices.chance(0.33) else ((),)
        if self.options.is_shared:
            # JAX compiles for each dtype as well, so a corpus ties the two choices together.
            return families[choices.one_of((0, 1 + (self.dtype == "float32")))]
        batched = [family for family in families if len(family[0]) > 1]
        is_batched = choices.chance(0.5 * swarm["jacobian"] * bool(batched))
        family = choices.one_of(batched if is_batched else families)
        return EMPTY_FAMILY if swarm["empty"] else family

    @property
    def _broadcasts(self) -> bool:
        return self.swarm["broadcast"] and len(self.family[0]) > 1

    def _weights(self, favourite: str | None) -> dict[Form, float]:
        swarm = self.swarm
        weights: dict[Form, float] = {}
        has_parts = DTYPES[self.dtype] == "c" or set(self.options.forms) <= set(COMPLEX_OPS)
        for op, forms in self.options.forms.items():
            weight = _WEIGHTS.get(op, 1.0) + 12 * (op == favourite)
            weight += 25 * (swarm["forward"] and op == "multiply")  # Where a jvp's terms meet.
            weight += 10 * (swarm["ties"] and op in _KINKED_OPS)
            weight += 8 * (self._broadcasts and op in _BROADCASTING_OPS)
            is_on = swarm["custom"] if op in CUSTOM_OPS else has_parts or op not in COMPLEX_OPS
            weights |= dict.fromkeys(forms, is_on * weight / len(forms))
        return weights

    def name(self, letter: str) -> str:
        self._count += 1
        return f"{letter}{self._count}"

    def leaf(self, kind: Any = None, dtype: str | None = None, shape: Shape | None = None) -> str:
        choices = self.choices
        kind = kind or choices.weighted(self.options.leaf_kinds)
        if shape is None:
            usual, odd = self.family[:1], self.family if self.run.leaves else ()
            shape = choices.among((usual, 3), (odd, 12 if self._broadcasts else 2))
        name = self.name("x" if kind == "constant" else "v")
        value = self._value(dtype or self.dtype, shape, choices.contents())
        self.run.add_leaf(s.Leaf(name, kind), value)
        return name

    def constant_like(self, name: str) -> str:
        made = self.leaf("constant", *self.run.layout(name))
        self.private.add(made)
        return made

    def _value(self, dtype: str, shape: Shape, rng: np.random.Generator | None) -> Array:
        if DTYPES[dtype] == "c":
            real, imag = (self._value(real_dtype(dtype), shape, rng) for _ in range(2))
            return np.array(real + 1j * imag, dtype)
        entries: Array
        if rng is None:
            entries = 2 + np.arange(prod(shape)).reshape(shape)
        elif DTYPES[dtype] in "ib":
            entries = rng.integers(1, 5, shape)
        elif self.swarm["ties"]:
            entries = rng.choice((0, 0, 1, 1, 2, -1), shape)
        else:
            # Variables that swap roles are positive, so that one can stand for another in any op.
            signs = (1,) if self.swarm["roles"] or rng.random() < 0.5 else (1, -1)
            entries = rng.choice(signs, shape) * rng.integers(30, 221, shape) / 100
        return np.array(entries, numpy_dtype(dtype))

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
        run, live = self.run, self.run.live()
        followed = [x for x in pool if live and run.is_float(x) and run.follows(live[-1], x)]
        computed = [name for name in followed if not run.is_leaf(name)]
        for_leaves = 5 if self.swarm["ties"] else 1  # The ties are in the leaves.
        return self.choices.among(
            (computed[-1:], 6),
            (computed, 2.5),
            (followed, for_leaves),
            (pool, 1 if computed else 0.1),
        )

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
        weights = {form: weight for form, weight in self._forms.items() if accepts(form)}
        if not self.run.is_real(lead):
            weights = {x: w for x, w in weights.items() if x.takes_dtype(self.run.dtype(lead))}

        def attempt(tries: int) -> s.Expression | None:
            if not tries or not any(weights.values()):
                return None
            form = self.choices.weighted(weights)
            weights[form] = 0
            for operands in self._operand_lists(form, lead, pool, may_swap=first is None):
                if self._fits(expression := s.Expression(form.tf, operands), like):
                    return expression
            # Within this attempt, so that Hypothesis can put the next in its place.
            return self.choices.together(attempt, tries - 1)

        return self.choices.together(attempt, _MOST_TRIES)

    def _operand_lists(
        self, form: Form, lead: str, pool: list[str], *, may_swap: bool
    ) -> list[tuple[s.Operand, ...]]:
        if form.arity == 1:
            return [(lead,)]
        others = self.choices.rotated(pool)
        second = self.choices.together(self._second_operand, form, lead, others)
        is_swapped = self.choices.chance(0.4 * may_swap)
        return [(other, lead) if is_swapped else (lead, other) for other in (second, *others)]

    def _second_operand(self, form: Form, lead: str, others: list[str]) -> s.Operand:
        run = self.run
        leaves = {leaf.name for leaf in run.leaves}
        unread = leaves.difference([lead], *(step.reads for step in run.steps))
        fresh = [name for name in others if name in unread]
        has_room = len(run.leaves) < _MOST_LEAVES and run.is_float(lead)
        is_variable = form.takes[1:] == ("trainable",)
        ways: dict[Callable[[], s.Operand], float] = {
            # One tangent then enters an op twice.
            lambda: lead: 4 if self.swarm["forward"] else 0.2,
            lambda: (fresh or others)[0]: 10 if fresh else 7,
            lambda: self.choices.one_of(_NUMBERS): bool(form.numbers) * (0.2 if fresh else 2),
            lambda: self.leaf(None, *run.layout(lead)): has_room * (0.1 if fresh else 0.8),
            # What a custom rule gives an operand shows best if nothing else uses that one.
            lambda: self._followed_leaf(lead, is_variable): 10 * has_room * form.is_custom,
        }
        return self.choices.weighted(ways)()

    def _followed_leaf(self, like: str, is_variable: bool) -> str:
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
            form = self.choices.among((forms[:2], 2), (forms, 1))
            expression = s.Expression(form.tf, (to or self.lead(pool), name))
            if self._fits(expression, None):
                self.run.add(s.Apply(self.name("a"), expression))

    def cut(self) -> None:
        """An op that passes no gradient, on any value, and then a use that would show if it did."""
        choices, pool = self.choices, list(filter(self.run.is_float, self.operands()))
        ops = FLAT_OPS if choices.chance(0.4) else FLAT_OPS[:1]
        flat = pool and self.expression(lambda form: form.op in ops, first=choices.one_of(pool))
        if flat:
            self.run.add(s.Apply(name := self.name("a"), flat))
            choices.maybe(NEARLY_ALWAYS, lambda: self.join(name, to=self.lead(pool)))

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
            condition = self.choices.one_of(conditions or [self.leaf("constant", real, ())])
            graph = self.choices.chance(0.7 * self.options.has("cond"))
            run.add(s.Branch(self.name("a"), condition, then, otherwise, graph))

    def loop(self) -> None:
        run, choices, options = self.run, self.choices, self.options
        tensors = [x for x in self.operands() if run.is_float(x) and not run.is_variable(x)]
        if not tensors:
            return
        start = self.lead(tensors)
        graph = choices.chance(0.5 * options.has("while_loop(maximum_iterations)"))
        is_long = choices.chance(0.2 * (options.is_eager_tape and not options.is_shared))
        trips = choices.one_of(range(4, 41) if is_long else range(1, 4))
        ops = _TAME_OPS if is_long else (*_TAME_OPS, "multiply")
        arity = 2 if choices.chance(0.6 * graph) else 1  # The least, and a second can be carried.

        def suits(form: Form) -> bool:
            return form.is_plain and form.op in ops and form.arity >= arity

        if body := self.expression(suits, run.layout(start), start):
            loop = s.Loop(self.name("a"), body, trips, graph)
            run.add(replace(loop, carries_both=choices.chance(0.8 * run.can_carry_both(loop))))

    def nest(self, names: Sequence[str]) -> s.Nest:
        """The names in some structure, which flattens to them in any order, or the first alone."""
        odds = 0.25 if len(names) == 1 else NEARLY_ALWAYS
        return self.choices.maybe(odds, self._grouped, names) or names[0]

    def _grouped(self, names: Sequence[str]) -> s.Group:
        choices = self.choices
        items: list[s.Nest] = list(names)

        def group(start: int, end: int) -> s.Group:
            kinds: dict[Literal["list", "tuple", "dict"], float] = {
                "list": 2,
                "tuple": 1,
                "dict": 2,
            }
            return s.Group(choices.weighted(kinds), tuple(items[start:end]))

        def gather(*counts: int) -> None:
            start = choices.index(len(items) - counts[0] + 1)
            end = start + choices.one_of(counts)
            items[start:end] = [group(start, end)]

        choices.repeatedly(3, 0.25, gather, 1, 2, 3)
        if choices.chance(0.03):
            gather(0)
        while len(items) > len(s.KEYS):
            gather(2, 3)
        return group(0, len(items))
