"""One version of a network as the source of a function, line by line."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Literal, NamedTuple, TypeAlias

from tapecheck.networks.data import Block, Network, NetworkOp, Transformed
from tapecheck.networks.patterns import PATTERNS
from tapecheck.networks.words import NetworkWords, Transformation
from tapecheck.ops.row import Operand, Shape
from tapecheck.subject.naming import Subject

Version: TypeAlias = Literal["transformed", "value", "shadow", "rounded"]
"""`value` is the transformed one with no derivative. `rounded` is the shadow with each op's result
rounded to the network's dtype, as the best arithmetic in that dtype would have it."""

_DEFAULT_SHAPE = (2, 3)
_SCALES = [0.5, -0.75]
_NARROWED = """\
def narrowed(x):
    # An op may square its values on the way, so where those would overflow this is NaN.
    rounded = lambda x: {}
    return rounded(x) + 0 * rounded(x * x)
"""
_UNROLLED = {
    "each": "def one_by_one(f, xs):\n    return {stack}([f(xs[0]), f(xs[1])])\n",
    "loop": "def unrolled(step, y, scales):\n    return step(step(y, scales[0]), scales[1])\n",
}


class Unspellable(Exception):
    """What the subject lacks."""


class Weight(NamedTuple):
    """Its entries are uniform between two bounds."""

    low: float
    high: float
    shape: Shape


class _Named(NamedTuple):
    name: str
    shape: Shape


@dataclass
class NetworkWriter:
    network: Network
    subject: Subject
    words: NetworkWords
    version: Version
    wide: str
    text: str = ""
    weights: list[Weight] = field(default_factory=list)
    helpers: list[str] = field(default_factory=list)
    _making: list[str] = field(default_factory=list)
    _layers: list[str] = field(default_factory=list)
    _count: int = 0

    def write(self) -> None:
        network, words, fn = self.network, self.words, self.words.functions
        self._is_plain = self.version in ("shadow", "rounded")
        self._dtype = self.wide if self._is_plain else network.dtype
        held = self._held = self.wide if self._is_plain else "float32"
        if self.version == "rounded":
            self.helpers.append(_NARROWED.format(words.rounding.format(network.dtype)))
        shape = next((node.form.shapes[0] for node in network.nodes), _DEFAULT_SHAPE)
        lines: list[str] = []
        first = self._weight(Weight(-network.spread, network.spread, shape))
        start = self._assign(lines, first, shape, is_settled=True)
        made = self._body(network.body, [start], lines)
        # Each region has a head of its own, so that no dead op after it keeps it from being seen.
        regions = (
            y for x, y in zip(network.body, made[1:], strict=True) if isinstance(x, Transformed)
        )
        terms = (
            f"{fn['sum']}({fn['cast']}({y.name}, {held!r})"
            f" * {words.constant.format(f'np.{held}(ripple({y.shape}))')})"
            for y in dict.fromkeys([*regions, made[-1]])
        )
        lines.append(f"return {' + '.join(terms)}")
        way: str = "gradient" if self._is_plain else network.way
        way = "value" if self.version == "value" else way
        self.helpers.append(words.derivatives[way].replace("def derivative(", f"def {way}_of("))
        mode = words.shadows_in if self._is_plain else self.subject.mode
        compiled = words.compilers.get(mode, "lambda f: f")
        body = [
            *(words.made_in(self._dtype, self._making) if self._making else ()),
            *_function("loss", [f"w{k}" for k in range(len(self.weights))], lines),
            f"return {way}_of({words.training}, {held!r}, {compiled}, [{', '.join(self._layers)}])",
        ]
        self.text = "\n".join(_function(self.version, [], body)) + "\n"

    def _body(
        self, body: Sequence[Block], earlier: Sequence[_Named], lines: list[str]
    ) -> list[_Named]:
        values = list(earlier)
        for block in body:
            if isinstance(block, NetworkOp):
                values.append(self._node(block, values, lines))
            else:
                values.append(self._region(block, values, lines))
        return values

    def _node(self, node: NetworkOp, values: Sequence[_Named], lines: list[str]) -> _Named:
        row, call, layer = node.row, node.form, f"layer{len(self._layers)}"
        if not (spelled := self.words.spelled(row, call, layer)):
            raise Unspellable(node.op)
        if making := self.words.making(row, call, layer):
            self._layers.append(layer)
            self._making += making
        tree = ast.parse(spelled if node.output is None else f"list({spelled})[{node.output}]")
        used = {x.id for x in ast.walk(tree) if isinstance(x, ast.Name)}
        (first, shape), *others = zip(row.operands, call.shapes, strict=True)
        given = {"shape": str(shape), first.name: self._first(values[-1], first, shape, lines)}
        for k, (operand, size) in enumerate(pair for pair in others if pair[0].name in used):
            twins = [x.name for x in reversed(values) if x.shape == size]
            is_free = math.isinf(operand.low) and math.isinf(operand.high)
            if twins and node.shares and is_free and not k:
                given[operand.name] = twins[min(node.shares, len(twins)) - 1]
            else:
                fan = 1 if row.elementwise or node.op in PATTERNS else math.prod(size[:-1])
                given[operand.name] = self._weight(Weight(*_bounds(operand, fan), size))
        return self._assign(lines, ast.unparse(_Renamer(given).visit(tree)), node.result)

    def _first(self, value: _Named, operand: Operand, shape: Shape, lines: list[str]) -> str:
        """The value so far, in the op's shape and inside its domain."""
        fn = self.words.functions
        if value.shape != shape:
            places = f"np.resize(np.arange({math.prod(value.shape)}), {shape})"
            # The gradient sums many copies, which in half precision would be a fault of its own.
            flat = f"{fn['reshape']}({fn['cast']}({value.name}, {self._held!r}), (-1,))"
            value = self._assign(lines, f"{fn['take']}({flat}, {places})", shape)
        if math.isinf(operand.low) and math.isinf(operand.high):
            return value.name
        (low, high), x = _bounds(operand, 1), value.name
        inside = f"{(low + high) / 2:g} + {high - low:g} * {x} / (1 + {x} * {x})"
        return self._assign(lines, inside, shape).name

    def _region(self, region: Transformed, values: Sequence[_Named], lines: list[str]) -> _Named:
        how, fn, x = self._transformation(region), self.words.functions, values[-1]
        inner: list[str] = []
        first_weight = len(self.weights)
        y = self._body(region.body, values, inner)[-1]
        tree = ast.parse("\n".join(inner))
        used = {one.id for one in ast.walk(tree) if isinstance(one, ast.Name)}
        rest = [one.name for one in values[:-1] if one.name in used]
        if not self.words.closes_over_weights:
            rest += [f"w{k}" for k in range(first_weight, len(self.weights))]
        f, more = f"f{self._count}_{len(lines)}", "".join(f", {name}" for name in rest)
        lines += _function(f, [x.name, *rest], [*inner, f"return {y.name}"])
        name = region.transformation
        if self._is_plain and how.kind == "call":
            return self._assign(lines, f"{f}({x.name}{more})", y.shape, is_settled=True)
        helper = _UNROLLED[how.kind].format(**fn) if self._is_plain else how.source
        self.helpers.append(helper)
        name = {"each": "one_by_one", "loop": "unrolled"}[how.kind] if self._is_plain else name
        if how.kind == "call":
            text = f"{name}({f}, {x.name}{more})"
        elif how.kind == "each":
            stack = f"{fn['stack']}([{x.name}, -0.5 * {x.name}])"
            text = f"{fn['sum']}({name}(lambda x: {f}(x{more}), {stack}), axis=0)"
        else:  # Where the shapes allow, it feeds on its own result, as a recurrence does.
            fed = "y" if y.shape == x.shape else x.name
            scales = f"{fn['cast']}(np.float32({_SCALES}), {self._dtype!r})"
            step = f"lambda y, s: {f}({fed} * s{more}) + 0.5 * y"
            text = f"{name}({step}, {f}({x.name}{more}), {scales})"
        return self._assign(lines, text, y.shape)

    def _transformation(self, region: Transformed) -> Transformation:
        how = self.words.transformations.get(region.transformation)
        if how is None or (how.needs_devices and self.subject.device != "cpu"):
            raise Unspellable(region.transformation)
        if how.needs_half and self.network.dtype == "float32":
            raise Unspellable(f"{region.transformation} in float32")
        return how

    def _weight(self, weight: Weight) -> str:
        self.weights.append(weight)
        return self._settled(f"w{len(self.weights) - 1}", must_cast=True)

    def _assign(
        self, lines: list[str], text: str, shape: Shape, is_settled: bool = False
    ) -> _Named:
        self._count += 1
        lines.append(f"h{self._count} = {text if is_settled else self._settled(text)}")
        return _Named(f"h{self._count}", shape)

    def _settled(self, text: str, *, must_cast: bool = False) -> str:
        """Some ops answer half precision in single."""
        if self.version == "rounded":
            return f"narrowed({text})"
        if must_cast or self._dtype not in ("float32", "float64"):
            return f"{self.words.functions['cast']}({text}, {self._dtype!r})"
        return text


class _Renamer(ast.NodeTransformer):
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.parse(self._texts.get(node.id, node.id), mode="eval").body

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        own = {argument.arg for argument in node.args.args}
        free = {name: text for name, text in self._texts.items() if name not in own}
        node.body = _Renamer(free).visit(node.body)
        return node


def _function(name: str, parameters: Sequence[str], lines: Sequence[str]) -> list[str]:
    return [f"def {name}({', '.join(parameters)}):", *(indent(line, "    ") for line in lines)]


def _bounds(operand: Operand, fan: int) -> tuple[float, float]:
    """Well inside its domain. A weight that sums `fan` entries keeps their size."""
    low, high = operand.low, operand.high
    if math.isinf(low) and math.isinf(high):
        return -(size := round(math.sqrt(3 / fan), 4)), size
    low, high = (
        (low if math.isfinite(low) else high - 3),
        (high if math.isfinite(high) else low + 3),
    )
    return low + (high - low) / 8, high - (high - low) / 8
