"""JAX's own transformations, control flow, windows, gathers and scatters."""

from tapecheck.ops.arguments import int32
from tapecheck.ops.row import Op, Operand, X, Y, call, grid, jax_only

_UPDATES = Operand("updates")
_REPEATED, _DISTINCT = int32([2, 0, 2]), int32([2, 0, 1])
_WINDOWS = (
    grid((5,), window_dimensions=[(2,)], window_strides=[(1,), (2,)], padding=["VALID"])
    + call((3,), window_dimensions=(4,), window_strides=(1,), padding="SAME")
    + call((5,), window_dimensions=(2,), window_strides=(1,), padding="VALID", window_dilation=(2,))
    + call((3,), window_dimensions=(2,), window_strides=(1,), padding="VALID", base_dilation=(2,))
)
_CUSTOM_VJP = (
    "(lambda f: f.defvjp(lambda a, b: (jnp.sin(a) * b, (a, b)), "
    "lambda kept, g: (g * jnp.cos(kept[0]) * kept[1], g * jnp.sin(kept[0]))) or f)"
    "(jax.custom_vjp(lambda a, b: jnp.sin(a) * b))"
)


def _scatter(name: str, method: str, *indices: object) -> Op:
    calls = grid((3,), (3,), indices=indices) + call((3,), (2,), indices=int32([1, 7]))
    return jax_only(f"lax.{name}", [X, _UPDATES], calls, f"x.at[indices].{method}(updates)")


def _window(name: str, start: str) -> Op:
    spelling = f"jax.lax.reduce_window(x, {start}, jax.lax.{name}, **args)"
    return jax_only(f"lax.reduce_window.{name}", [X], _WINDOWS, spelling)


ROWS = [
    jax_only(
        "lax.cond",
        [X, Y],
        grid((2,), (2,), chosen=[True, False]),
        "jax.lax.cond(chosen, lambda: x * y, lambda: jnp.sin(x))",
    ),
    jax_only("custom_vjp", [X, Y], call((2,), (2,)), f"{_CUSTOM_VJP}(x, y)"),
    jax_only(
        "lax.custom_linear_solve",
        [Operand("a", structure="positive_definite"), Operand("rhs")],
        call((2, 2), (2,)),
        "jax.lax.custom_linear_solve(lambda z: a @ z, rhs, lambda _, b: jnp.linalg.solve(a, b), "
        "symmetric=True)",
    ),
    _window("add", "0.0"),
    _window("max", "-np.inf"),
    jax_only(
        "lax.gather",
        [X],
        call((3,), indices=_REPEATED)
        + grid((3,), indices=[int32([1, 7, -1])], mode=["clip"])
        + grid((3, 2), indices=[int32([1, 7])], mode=["fill"], fill_value=[0.5]),
        lambda args: f"x.at[indices].get({', '.join(f'{k}={k}' for k in list(args)[1:])})",
    ),
    _scatter("scatter", "set", _DISTINCT),
    _scatter("scatter_add", "add", _REPEATED),
    _scatter("scatter_max", "max", _REPEATED),
    jax_only(
        "lax.scatter_mul",
        [X, _UPDATES],
        call((3,), (3,), indices=_DISTINCT),
        "x.at[indices].multiply(updates, unique_indices=True)",
    ),
    jax_only("lax.dynamic_slice", [X], grid((4,), start_indices=[(1,), (3,)], slice_sizes=[(2,)])),
    jax_only(
        "lax.dynamic_update_slice", [X, _UPDATES], grid((4,), (2,), start_indices=[(1,), (3,)])
    ),
    jax_only(
        "lax.pad",
        [X, Operand("value")],
        grid((3,), (), padding_config=[[(1, 2, 0)], [(0, 1, 2)], [(-1, 1, 1)]]),
    ),
    jax_only("lax.cummax", [X], grid((4,), reverse=[False, True]) + call((2, 2), axis=1)),
    jax_only(
        "lax.clamp",
        [Operand("low"), X, Operand("high")],
        call((), (3,), ()) + call((2,), (2,), (2,)),
    ),
    jax_only("lax.rem", [X, Y], call((2,), (2,))),
    jax_only("lax.exp2", [X], call((2,))),
]
