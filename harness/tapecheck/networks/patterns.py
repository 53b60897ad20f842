"""What models are made of, beside the rows of the table."""

from tapecheck.ops.row import Op, X, Y, call
from tapecheck.ops.shape_rule import ShapeRule, giving, unchanged

FLAT = frozenset(
    """floor ceil round rint trunc sign floordiv floor_divide nextafter imag angle pow power
    float_power""".split()  # noqa: SIM905
)
"""Behind these a gradient is zero, or at most values undefined, and nothing else could be seen."""

STAND_INS = {"curve": "x / (1 + x * x)", "weigh": "x * y"}
"""If a failure stays when one of these takes an op's place, any op would do."""

_PAIR = ShapeRule(lambda _, shape: giving(shape, shape, shape), unchanged.ranks)
PATTERNS = {
    "weigh": Op("weigh", [X, Y], None, call((), ()), rule=_PAIR),
    **{
        name: Op(name, [X], None, call(()), rule=unchanged) for name in ("curve", "mask", "dropout")
    },
}
"""Each framework spells a mask and a dropout."""
