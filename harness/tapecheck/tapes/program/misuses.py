"""The illegal calls that a program can make, and the exception that each must raise."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

# A tape is spent before its first block and after its one call, and idle outside its block.
TapeState = Literal["spent", "idle", "recording"]


@dataclass(frozen=True)
class Misuse:
    call: str
    """A template over a tape `t` and a float tensor `x`."""
    error: str
    rule: str
    states: tuple[TapeState, ...]
    needs: tuple[str, ...] = ()
    persistent: bool | None = None
    """The kind of tape on which it is illegal, if that matters."""
    accidental: bool = False


_LIVE: tuple[TapeState, ...] = ("idle", "recording")
_pause = partial(Misuse, "{t}.stop_recording().__enter__()", needs=("GradientTape.stop_recording",))

MISUSES = {
    "gradient-when-spent": Misuse(
        "{t}.gradient({x}, {x})", "RuntimeError", "PERSIST-01", ("spent",)
    ),
    "jacobian-when-spent": Misuse(
        "{t}.jacobian({x}, {x})",
        "RuntimeError",
        "PERSIST-01",
        ("spent",),
        ("GradientTape.jacobian",),
    ),
    "enter-twice": Misuse("{t}.__enter__()", "ValueError", "PERSIST-07", ("recording",)),
    "reset-when-idle": Misuse(
        "{t}.reset()", "ValueError", "PERSIST-09", ("idle",), ("GradientTape.reset",)
    ),
    "pause-when-spent": _pause("RuntimeError", "PERSIST-11", ("spent",)),
    "pause-when-idle": _pause("ValueError", "PERSIST-11", ("idle",), accidental=True),
    "watch-a-number": Misuse("{t}.watch([{x}, 1.0])", "ValueError", "WATCH-06", ("recording",)),
    "watch-none": Misuse('{t}.watch({{"a": None}})', "ValueError", "WATCH-06", ("recording",)),
    "watch-an-array": Misuse("{t}.watch(np.ones(2))", "ValueError", "WATCH-06", ("recording",)),
    "watch-when-spent": Misuse(
        "{t}.watch({x})", "AttributeError", "WATCH-09", ("spent",), accidental=True
    ),
    "unknown-unconnected": Misuse(
        '{t}.gradient({x}, {x}, unconnected_gradients="ZERO")',
        "ValueError",
        "NONE-03",
        _LIVE,
        ("GradientTape.gradient(unconnected_gradients)",),
    ),
    "no-target": Misuse("{t}.gradient(None, {x})", "TypeError", "NONE-15", _LIVE),
    "no-source": Misuse("{t}.gradient({x}, [{x}, None])", "TypeError", "NONE-15", _LIVE),
    "number-as-source": Misuse("{t}.gradient({x}, 1.0)", "AttributeError", "NONE-15", _LIVE),
    "extra-seed": Misuse(
        "{t}.gradient({x}, {x}, output_gradients=[{x}, {x}])",
        "ValueError",
        "TARGET-11",
        _LIVE,
        ("GradientTape.gradient(output_gradients)",),
        persistent=True,
    ),
    "op-without-gradient": Misuse(
        "(lambda x: {t}.watch(x) or {t}.gradient(tf.unique(x)[0], x))(tf.constant([1.5, 2.5]))",
        "LookupError",
        "NONE-11",
        ("recording",),
        ("unique", "dtype:float32"),
        persistent=True,
    ),
    "looped-jacobian": Misuse(
        "{t}.jacobian({x}, {x}, experimental_use_pfor=False)",
        "RuntimeError",
        "JAC-06",
        ("idle",),
        ("GradientTape.jacobian(experimental_use_pfor)",),
        persistent=False,
    ),
}
