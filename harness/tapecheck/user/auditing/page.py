"""An audit as one page, which needs no script and no other file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

MARK = "<!doctype html><!-- tapecheck audit"

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 950, 10, 150
_MOST_TICKS = 5


@dataclass(frozen=True)
class LayerPlot:
    """A logarithmic axis. What it cannot hold is drawn on its edge: zero below, NaN above."""

    title: str
    ticks: Sequence[tuple[float, str]]
    points: Sequence[tuple[float, float, float, Any]]
    """Across, down, and the number itself."""

    @classmethod
    def of(cls, title: str, layers: Sequence[Any], numbers: Sequence[float]) -> "LayerPlot":
        powers = [math.log10(x) for x in numbers if 0 < x < math.inf] or [0.0]
        low, high = math.floor(min(powers)), math.floor(max(powers)) + 1

        def down(power: float) -> float:
            return round(_BOTTOM - (power - low) / (high - low) * (_BOTTOM - _TOP), 1)

        ticks = range(high, low - 1, -math.ceil((high - low) / _MOST_TICKS))
        points = []
        for k, (layer, x) in enumerate(zip(layers, numbers, strict=True)):
            power = low if x == 0 else math.log10(x) if x < math.inf else high
            across = round(_LEFT + (k + 0.5) / len(layers) * (_RIGHT - _LEFT), 1)
            points.append((across, down(power), x, layer))
        return cls(title, [(down(power), f"1e{power}") for power in ticks], points)


def render(report: Any, scripts: Mapping[int, str]) -> str:
    """`scripts` names the file of each finding that has one, by its position."""
    layers = report.layers
    plots = [
        LayerPlot.of("Size of the gradient", layers, [layer.size for layer in layers]),
        LayerPlot.of("Relative error against differences", layers, [x.error for x in layers]),
    ]
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = lambda x: "" if x is None else f"{x:.2g}"
    gaps = [{gap.weight: gap for gap in path.gaps} for path in report.paths]
    return environment.from_string(template).render(
        report=report, scripts=scripts, plots=plots, gaps=gaps, left=_LEFT, right=_RIGHT
    )
