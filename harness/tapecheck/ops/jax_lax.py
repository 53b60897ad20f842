"""JAX's own transformations, control flow, windows, gathers and scatters."""

from typing import Any

from tapecheck.ops.arguments import Args, int32
from tapecheck.ops.drawing import moves, sliding
from tapecheck.ops.drawing.indices import gather_beyond, scatter_beyond
from tapecheck.ops.row import Call, Op, Operand, Spelling, X, call, grid, jax_only, operands_of

_UPDATES = Operand("updates")
_REPEATED, _DISTINCT = int32([2, 0, 2]), int32([2, 0, 1])
_WINDOWS = (
    grid((5,), window_dimensions=[(2,)], window_strides=[(1,), (2,)], padding="VALID")
    + call((3,), window_dimensions=(4,), window_strides=(1,), padding="SAME")
    + call((5,), window_dimensions=(2,), window_strides=(1,), padding="VALID", window_dilation=(2,))
    + call((3,), window_dimensions=(2,), window_strides=(1,), padding="VALID", base_dilation=(2,))
)
_CUSTOM_VJP = (
    "(lambda f: f.defvjp(lambda a, b: (jnp.sin(a) * b, (a, b)), "
    "lambda kept, g: (g * jnp.cos(kept[0]) * kept[1], g * jnp.sin(kept[0])){}) or f)"
    "(jax.custom_vjp(lambda a, b: jnp.sin(a) * b))"
)
_REVERSE = ("gradient", "second", "forward_over_reverse", "jacobian", "jacobian_loop")
_POOL = "lambda a: jax.lax.reduce_window(a, -np.inf, jax.lax.max, (2,), (1,), 'VALID')"
_WITH_PLACES = (
    "(x, jnp.arange(len(x))), (jnp.array(-np.inf, x.dtype), 0), "
    "lambda a, b: tuple(jnp.where(a[0] >= b[0], *pair) for pair in zip(a, b))"
)
_PADDED = {"window_strides": (1,), "padding": [(1, 2)]}
# Each computes the sine, through something that must not change its derivative.
_WRAPPERS = {
    "lax.optimization_barrier": "jax.lax.optimization_barrier(jnp.sin(x))",
    "lax.reduce_precision": "jax.lax.reduce_precision(jnp.sin(x), 11, 52)",
    "lax.with_sharding_constraint": "jax.jit(lambda a: jax.lax.with_sharding_constraint("
    "jnp.sin(a), jax.sharding.SingleDeviceSharding(jax.devices()[0])))(x)",
    "lax.composite": "(lambda f: f.defjvp(lambda a, t: (f(*a), jnp.cos(*a) * t[0])) and f)"
    "(jax.custom_jvp(lambda a: jax.lax.composite(jnp.sin, 'our.sine')(a)))(x)",
    "lax.stage": "jax.lax.stage(jnp.sin(x))",
    "lax.dce_sink": "jax.lax.dce_sink(x * x) or jnp.sin(x)",
    "empty_ref": "jax.jit(lambda a: "
    "(lambda r: [jax.ref.set(r, ..., a), r[...], jax.free_ref(r)][1])"
    "(jax.empty_ref(jax.typeof(a))))(jnp.sin(x))",
    "device_put": "jax.device_put(jnp.sin(x))",
    "numpy.copy": "jnp.copy(jnp.sin(x))",
    "debug.callback": "jax.debug.callback(lambda a: None, x) or jnp.sin(x)",
    "debug.print": "jax.debug.print('{}', x) or jnp.sin(x)",
    "ad_checkpoint.checkpoint_name": "jax.checkpoint("
    "lambda a: jax.ad_checkpoint.checkpoint_name(jnp.sin(a), 'kept'), "
    "policy=jax.checkpoint_policies.save_only_these_names('kept'))(x)",
    "custom_derivatives.linear_call": "jax.custom_derivatives.linear_call("
    "lambda _, a: a[::-1], lambda _, a: a[::-1], (), jnp.sin(x)[::-1])",
}


def _row(path: str, calls: list[Call], spelling: Spelling | None = None, **rest: Any) -> Op:
    """Its operands are `x` and, if the calls have a second shape, `y`."""
    return jax_only(path, operands_of(calls), calls, spelling, **rest)


def _at(method: str, *given: str) -> Spelling:
    """The first argument is the indices, and the others are the method's."""

    def spelling(args: Args) -> str:
        options = [f"{name}={name}" for name in list(args)[1:]]
        return f"x.at[indices].{method}({', '.join([*given, *options])})"

    return spelling


def _scatter(name: str, method: str, indices: object) -> Op:
    calls = call((3,), (3,), indices=indices) + call((3,), (2,), indices=int32([1, 7]))
    rule = scatter_beyond(is_distinct=indices is _DISTINCT)
    return jax_only(f"lax.{name}", [X, _UPDATES], calls, _at(method, "updates"), rule=rule)


def _window(name: str, start: str) -> Op:
    spelling = f"jax.lax.reduce_window(x, {start}, jax.lax.{name}, **args)"
    return _row(f"lax.reduce_window.{name}", _WINDOWS, spelling, rule=sliding.reduce_window)


ROWS = [
    _row(
        "lax.cond",
        grid((2,), (2,), chosen=[True, False]),
        "jax.lax.cond(chosen, lambda: x * y, lambda: jnp.sin(x))",
    ),
    _row(
        "custom_vjp",
        call((2,), (2,)),
        _CUSTOM_VJP.format("") + "(x, y)",
        ruled_out=("forward", "forward_over_forward"),
    ),
    # The option makes a primitive of the forward rule, which only a second derivative meets.
    _row(
        "custom_vjp.optimize_remat",
        call((), ()),
        f"jax.grad({_CUSTOM_VJP.format(', optimize_remat=True')})(x, y)",
    ),
    _row(
        "custom_batching.sequential_vmap",
        call((2,)),
        "jax.custom_batching.sequential_vmap(jnp.sin)(x)",
        ruled_out=_REVERSE,
    ),
    jax_only(
        "lax.custom_linear_solve",
        [Operand("a", structure="positive_definite"), Operand("rhs")],
        call((2, 2), (2,)),
        "jax.lax.custom_linear_solve(lambda z: a @ z, rhs, lambda _, b: jnp.linalg.solve(a, b), "
        "symmetric=True)",
    ),
    _window("add", "0.0"),
    _window("max", "-np.inf"),
    _window("min", "np.inf"),
    _row(
        "lax.reduce_window.general",
        call((4,), window_dimensions=(2,), window_strides=(1,), padding="VALID"),
        "jax.lax.reduce_window(x, 1.0, lambda a, b: a * b, **args)",
    ),
    # Over several operands at once, as for a maximum with its place.
    _row(
        "lax.reduce_window.variadic",
        _WINDOWS[:1],
        f"jax.lax.reduce_window({_WITH_PLACES}, **args)[0]",
    ),
    _row("lax.reduce.variadic", call((3,)), f"jax.lax.reduce({_WITH_PLACES}, [0])[0]"),
    # The two derivatives of a pooling are primitives that have derivatives of their own.
    _row("lax.select_and_scatter_add", call((4,), (3,)), f"jax.vjp({_POOL}, x)[1](y)[0]"),
    _row("lax.select_and_gather_add", call((4,), (4,)), f"jax.jvp({_POOL}, [x], [y])[1]"),
    _row(
        "lax.conv_general_dilated",
        call((1, 1, 3), (1, 1, 2), **_PADDED, lhs_dilation=(2,))
        + call((1, 1, 3), (1, 1, 2), **_PADDED, rhs_dilation=(2,))
        + call((1, 2, 2), (2, 1, 2), **_PADDED, feature_group_count=2)
        + call((2, 1, 2), (2, 1, 2), **_PADDED, batch_group_count=2),
    ),
    _row(
        "lax.conv_transpose",
        grid((1, 2, 1), (3, 1, 1), strides=[(2,)], padding="SAME", transpose_kernel=[False, True]),
    ),
    _row("lax.ragged_dot", call((3, 2), (2, 2, 1), group_sizes=int32([1, 2]))),
    _row("lax.reduce", call((3,)), "jax.lax.reduce(x, 1.0, lambda a, b: a * b, [0])"),
    _row(
        "lax.associative_scan",
        grid((4,), reverse=[False, True]),
        "jax.lax.associative_scan(jnp.multiply, x, **args)",
    ),
    _row("lax.sort_key_val", call((3,), (3,)), outputs=2),
    _row("lax.select_n", call((3,), (3,)), "jax.lax.select_n(np.int32([2, 0, 1]), x, y, x * y)"),
    _row("lax.integer_pow", grid((2,), y=[3, -2, 1, 0])),
    _row("lax.cummin", grid((4,), reverse=[False, True])),
    *(_row(name, call((2,)), text) for name, text in _WRAPPERS.items()),
    jax_only(
        "lax.custom_root",
        [Operand("x", low=0)],
        call(()),
        "jax.lax.custom_root(lambda z: z * z - x, x, lambda f, z: jnp.sqrt(z), "
        "lambda g, y: y / g(jnp.ones_like(y)))",
    ),
    _row(
        "new_ref",
        call((3,), ()),
        "(lambda r: [jax.ref.addupdate(r, 0, y * r[1]), jax.ref.swap(r, 2, y), jax.freeze(r)][2])"
        "(jax.new_ref(x))",
    ),
    _row(
        "lax.gather",
        call((3,), indices=_REPEATED)
        + grid((3,), indices=[int32([1, 7, -1])], mode="clip")
        + grid((3, 2), indices=[int32([1, 7])], mode="fill", fill_value=0.5),
        _at("get"),
        rule=gather_beyond,
    ),
    _scatter("scatter", "set", _DISTINCT),
    _scatter("scatter_add", "add", _REPEATED),
    _scatter("scatter_sub", "subtract", _REPEATED),
    _scatter("scatter_max", "max", _REPEATED),
    _scatter("scatter_min", "min", _REPEATED),
    jax_only(
        "lax.scatter_mul",
        [X, _UPDATES],
        call((3,), (3,), indices=_DISTINCT),
        _at("multiply", "updates", "unique_indices=True"),
        rule=scatter_beyond(is_distinct=True),
    ),
    _row("lax.dynamic_slice", grid((4,), start_indices=[(1,), (3,)], slice_sizes=[(2,)])),
    jax_only(
        "lax.dynamic_update_slice", [X, _UPDATES], grid((4,), (2,), start_indices=[(1,), (3,)])
    ),
    jax_only(
        "lax.pad",
        [X, Operand("value")],
        grid((3,), (), padding_config=[[(1, 2, 0)], [(0, 1, 2)], [(-1, 1, 1)]]),
        rule=moves.pad_within,
    ),
    _row("lax.cummax", grid((4,), reverse=[False, True]) + call((2, 2), axis=1)),
    jax_only(
        "lax.clamp",
        [Operand("low"), X, Operand("high")],
        call((), (3,), ()) + call((2,), (2,), (2,)),
    ),
    _row("lax.rem", call((2,), (2,))),
    _row("lax.exp2", call((2,))),
]
