"""The shared rows in PyTorch's words. A row or a call that is not here is unsupported."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tapecheck.ops.arguments import Args, plain
from tapecheck.ops.convolution import ImageLayout
from tapecheck.ops.indexing import subscript
from tapecheck.ops.row import Argument, Spelling

HELPERS = {
    "joined": """\
def joined(*results):
    # The numbers of all its results, as one real vector.
    parts = [x for x in torch.utils._pytree.tree_leaves(results) if torch.is_tensor(x)]
    parts = [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in parts]
    parts = [x if x.layout == torch.strided else x.to_dense() for x in parts]
    return torch.cat([x.flatten() for x in parts if x.is_floating_point()])
""",
    "padded": """\
def padded(x, window, strides, rates, value):
    # As TensorFlow's SAME: what does not divide evenly goes at the end.
    edges = []
    for size, taps, stride, rate in zip(x.shape[2:], window, strides, rates):
        more = max((-(-size // stride) - 1) * stride + (taps - 1) * rate + 1 - size, 0)
        edges = [more // 2, more - more // 2, *edges]
    return F.pad(x, edges, value=value)
""",
    "checkpoint": "import torch.utils.checkpoint\n",
}
"""The definitions that a spelling may call."""


def _same(shared: str, own: str, names: str, operands: str = "x") -> dict[str, Spelling]:
    """Functions of two modules. `theirs:ours` is one that PyTorch calls otherwise."""
    pairs = (name.partition(":") for name in names.split())
    return {shared + theirs: f"{own}.{ours or theirs}({operands})" for theirs, _, ours in pairs}


def _integers(values: Argument) -> str:
    return f"torch.tensor({np.asarray(values).tolist()}, dtype=torch.int64)"


def _mask(values: Argument) -> str:
    return f"torch.tensor({values.tolist()})"


def _index(args: Args) -> str:
    return "".join(f"{_integers(part)}, " for part in np.moveaxis(args["indices"], -1, 0))


def _only(allowed: str, text: Spelling) -> Spelling:
    """For the calls that have no other arguments than these."""

    def spelling(args: Args) -> str | None:
        if any(value and name not in allowed.split() for name, value in _given(args)):
            return None
        return text(args) if callable(text) else text

    return spelling


def _given(args: Args) -> list[tuple[str, bool]]:
    return [(name, value is not False) for name, value in args.items()]


def _axis(args: Args, usual: int = 0) -> Argument:
    return plain(args.get("axis", usual))


def _reduction(function: str, more: str = "", every: str = "None") -> Spelling:
    """No axes at all would mean every axis here."""

    def spelling(args: Args) -> str | None:
        axis = plain(args.get("axis", args.get("axes")))
        dim = every if axis is None else axis
        return None if axis == () else f"{function}(x, {more}dim={dim}, {_keepdim(args)})"

    return spelling


def _keepdim(args: Args) -> str:
    return f"keepdim={args.get('keepdims', False)}"


def _product(args: Args) -> str | None:
    if "axis" not in args:
        return "torch.prod(x)"
    return f"torch.prod(x, {axis}, {_keepdim(args)})" if type(axis := _axis(args)) is int else None


def _scan(function: str) -> Spelling:
    def spelling(args: Args) -> str:
        flip = f".flip({_axis(args)})" * args.get("reverse", False)
        return f"torch.{function}(x{flip}, {_axis(args)}){flip}"

    return _only("axis reverse", spelling)


def _norm(args: Args) -> str:
    order, axis = args.get("ord", "euclidean"), args.get("axis")
    is_matrix = isinstance(axis, tuple) and order != "euclidean"
    function, order = "matrix_norm" if is_matrix else "vector_norm", order != "euclidean"
    return f"torch.linalg.{function}(x, {'ord, ' * order}dim={axis}, {_keepdim(args)})"


def _arranged(name: str, args: Args) -> str:
    is_adjoint = args.get(f"adjoint_{name}") or (name == "a" and args.get("adjoint"))
    return name + (".mH" if is_adjoint else ".mT" if args.get(f"transpose_{name}") else "")


def _transpose(args: Args) -> str:
    order = plain(args["perm"]) if "perm" in args else "tuple(range(x.ndim))[::-1]"
    return f"torch.permute(x, {order})" + (".conj()" if args.get("conjugate") else "")


def _gather(args: Args) -> str | None:
    indices, axis = args["indices"], _axis(args)
    if "batch_dims" in args:
        return f"torch.gather(x, 1, {_integers(indices)})" if axis == 1 else None
    if indices.ndim == 1:
        return f"torch.index_select(x, {axis}, {_integers(indices)})"
    before, after = ("..., ", ", :" * (-1 - axis)) if axis < 0 else (":, " * axis, "")
    return f"x[{before}{_integers(indices)}{after}]"


def _overwrite(args: Args) -> str | None:
    """Writing twice to one place is undefined."""
    places = args["indices"].reshape(-1, args["indices"].shape[-1])
    is_defined = len(np.unique(places, axis=0)) == len(places)
    return f"torch.index_put(x, ({_index(args)}), updates)" if is_defined else None


def _cross_entropy(labels: str) -> str:
    losses = f"F.cross_entropy(logits.reshape(-1, logits.shape[-1]), {labels}, reduction='none')"
    return f"{losses}.reshape(logits.shape[:-1])"


def _pad(args: Args) -> str | None:
    edges = [edge for pair in plain(args["paddings"])[::-1] for edge in pair]
    mode = args.get("mode", "CONSTANT").lower()
    if "given" in args or mode == "symmetric" or (mode == "reflect" and len(edges) > 6):
        return None
    return f"F.pad(x, {edges})" if mode == "constant" else f"F.pad(x[None], {edges}, {mode!r})[0]"


def _split(args: Args) -> str | None:
    sizes = plain(args["num_or_size_splits"])
    if isinstance(sizes, int):
        return f"torch.chunk(x, {sizes}, {_axis(args)})"
    return None if -1 in sizes else f"torch.split(x, {sizes}, {_axis(args)})"


def _strided(args: Args) -> str | None:
    parts = subscript(**args)
    return None if any(type(x) is slice and x.step < 0 for x in parts) else f"x[{parts}]"


def _band_part(args: Args) -> str:
    lower, upper = int(args["num_lower"]), int(args["num_upper"])
    below = f"torch.tril(x, {upper})" if upper >= 0 else "x"
    return f"torch.triu({below}, {-lower})" if lower >= 0 else below


def _segments(how: str, start: str) -> Spelling:
    def spelling(args: Args) -> str | None:
        ids = args["segment_ids"]
        if ids.ndim != 1 or ids.min(initial=0) < 0:
            return None
        count = int(args.get("num_segments", ids.max(initial=-1) + 1))
        index = f"{_integers(ids)}.reshape(-1, *[1] * (x.ndim - 1)).expand_as(x)"
        whole = f"x.new_full(({count}, *x.shape[1:]), {start})"
        return f"torch.scatter_reduce({whole}, 0, {index}, x, {how!r}, include_self=False)"

    return spelling


def _sliding(
    rank: int, call: Callable[[str, ImageLayout], str], window: str, edge: str, args: Args
) -> str | None:
    """Its channels come first, and it pads both sides alike."""
    layout = ImageLayout(rank, args)
    strides, rates, padding = layout.sliding
    x, window = f"x.movedim({layout.channel_axis}, 1)", window or str(layout.sizes("ksize"))
    if padding != "VALID" and not edge:
        return None
    if padding == "SAME":
        x = f"padded({x}, {window}, {strides}, {rates}, {edge})"
    elif padding != "VALID":
        x = f"F.pad({x}, {[n for pair in padding[::-1] for n in pair]}, value={edge})"
    return f"{call(x, layout)}.movedim(1, {layout.channel_axis})"


def _convolution(rank: int, filters: str = "filters") -> Spelling:
    def call(x: str, layout: ImageLayout) -> str:
        strides, rates, _ = layout.sliding
        weight = f"{filters}.permute(-1, -2, *range({rank}))"
        groups = f"x.shape[{layout.channel_axis}] // {filters}.shape[-2]"
        return f"F.conv{rank}d({x}, {weight}, None, {strides}, 0, {rates}, {groups})"

    return partial(_sliding, rank, call, "filters.shape", "0.0")


def _pool(kind: str, rank: int, edge: str) -> Spelling:
    def call(x: str, layout: ImageLayout) -> str:
        return f"F.{kind}_pool{rank}d({x}, {layout.sizes('ksize')}, {layout.sliding.strides})"

    return partial(_sliding, rank, call, "", edge)


def _fourier(function: str, length: str = "[0]") -> Spelling:
    return lambda args: f"torch.fft.{function}(x, {f'fft_length{length}' if args else None})"


def _resize(args: Args) -> str | None:
    mode = {"bilinear": "bilinear", "nearest": "nearest-exact"}.get(args.get("method", "bilinear"))
    images = "x.reshape(-1, *x.shape[-3:]).movedim(-1, 1)"
    resized = f"F.interpolate({images}, size, mode={mode!r}, antialias={'antialias' in args})"
    return mode and f"{resized}.movedim(1, -1).reshape(*x.shape[:-3], *size, -1)"


def _svd(args: Args) -> str:
    if not args.get("compute_uv", True):
        return "torch.linalg.svdvals(a)"
    product = (
        "(u[..., : s.shape[-1]] * (1 + torch.arange(s.shape[-1]))) @ vh[..., : s.shape[-1], :]"
    )
    return f"(lambda u, s, vh: (s, {product}))(*torch.linalg.svd(a, {'full_matrices' in args}))"


def _triangular_solve(args: Args) -> str:
    is_upper = args.get("lower", True) == args.get("adjoint", False)
    return f"torch.linalg.solve_triangular({_arranged('a', args)}, rhs, upper={is_upper})"


_EVERY = "tuple(range(x.ndim))"
_SEGMENTS = {
    "sum": _segments("sum", "0.0"),
    "mean": _segments("mean", "0.0"),
    "prod": _segments("prod", "1.0"),
    "max": _segments("amax", "-torch.inf"),
    "min": _segments("amin", "torch.inf"),
}
_MOMENTS = _reduction("torch.var_mean", "correction=0, ")

SPELLINGS: dict[str, Spelling] = {
    **_same("", "torch", "add subtract:sub multiply:mul divide:div pow maximum minimum", "x, y"),
    **_same("", "torch", "negative:neg square sqrt exp sin cos tanh abs sign:sgn floor"),
    **_same("", "torch", "identity:clone stop_gradient:detach"),
    **_same("", "torch", "complex", "x, y"),
    **_same("math.", "torch", "log acos acosh asin asinh atan atanh ceil cosh expm1 log1p sinh"),
    **_same("math.", "torch", "reciprocal rint:round round rsqrt tan real imag conj angle"),
    **_same("math.", "torch", "digamma erf erfc erfinv lgamma bessel_i0:i0"),
    **_same("math.", "torch", "floordiv:floor_divide floormod:remainder nextafter xlogy", "x, y"),
    **_same("math.", "torch", "igamma igammac", "a, x"),
    **_same("math.", "torch.special", "bessel_i0e:i0e bessel_i1:i1 bessel_i1e:i1e ndtri"),
    **_same("math.", "torch.special", "xlog1py", "x, y"),
    **_same("math.", "torch.special", "zeta", "x, q"),
    **_same("math.", "torch", "polygamma", "n, x"),
    **_same("math.", "torch", "atan2", "y, x"),
    **_same("math.", "F", "log_sigmoid:logsigmoid"),
    **_same("experimental.numpy.", "torch", "hypot logaddexp", "x, y"),
    **_same("experimental.numpy.", "torch", "sinc log2 log10"),
    **_same("nn.", "F", "relu sigmoid elu selu relu6 softsign"),
    **_same("nn.", "F", "leaky_relu", "x, alpha"),
    **_same("linalg.", "torch.linalg", "det slogdet cholesky eigvalsh expm:matrix_exp", "a"),
    **_same("linalg.", "torch", "logdet", "a"),
    **_same("linalg.", "torch", "adjoint"),
    **_same("signal.", "torch.fft", "fft ifft fft2d:fft2 ifft2d:ifft2"),
    **{f"math.{x}segment_{how}": y for how, y in _SEGMENTS.items() for x in ("", "unsorted_")},
    **{f"nn.conv{rank}d": _convolution(rank) for rank in (1, 2, 3)},
    **{f"nn.avg_pool{rank}d": _pool("avg", rank, "") for rank in (1, 2, 3)},
    **{f"nn.max_pool{rank}d": _pool("max", rank, "-torch.inf") for rank in (1, 2, 3)},
    "nn.depthwise_conv2d": _convolution(2, "filters.flatten(2)[:, :, None]"),
    "where": lambda args: f"torch.where({_mask(args['condition'])}, x, y)",
    "cast": lambda args: f"x.to(torch{args['dtype'].text[2:]})",
    "clip_by_value": "torch.clamp(x, low, high)",
    "matmul": lambda args: f"torch.matmul({_arranged('a', args)}, {_arranged('b', args)})",
    "reshape": lambda args: f"torch.reshape(x, {plain(args['shape'])})",
    "transpose": _transpose,
    "concat": lambda args: f"torch.cat([x, y], {_axis(args)})",
    "stack": "torch.stack([x, y], axis)",
    "gather": _gather,
    "reduce_sum": _reduction("torch.sum"),
    "reduce_mean": _reduction("torch.mean"),
    "reduce_max": _reduction("torch.amax", every="()"),
    "math.reduce_min": _reduction("torch.amin", every="()"),
    "math.reduce_prod": _product,
    "math.reduce_logsumexp": _reduction("torch.logsumexp", every=_EVERY),
    "math.reduce_std": _reduction("torch.std", "correction=0, "),
    "math.reduce_variance": _reduction("torch.var", "correction=0, "),
    "math.reduce_euclidean_norm": _reduction("torch.linalg.vector_norm"),
    "norm": _norm,
    "cumsum": _scan("cumsum"),
    "math.cumprod": _scan("cumprod"),
    "math.cumulative_logsumexp": _scan("logcumsumexp"),
    "math.top_k": _only("k sorted", lambda args: f"torch.topk(x, {args['k']}).values"),
    "sort": lambda args: (
        f"torch.sort(x, {_axis(args, -1)}, {args.get('direction') == 'DESCENDING'}).values"
    ),
    # Above its threshold it is the identity, which the row's definition is not.
    "nn.softplus": "F.softplus(x, threshold=40 if x.dtype is torch.float64 else 20)",
    "nn.softmax": lambda args: f"F.softmax(x, {_axis(args, -1)})",
    "nn.log_softmax": lambda args: f"F.log_softmax(x, {_axis(args, -1)})",
    "nn.gelu": lambda args: f"F.gelu(x, approximate={'tanh' if args['approximate'] else 'none'!r})",
    "nn.silu": _only("", "F.silu(x)"),
    "nn.moments": lambda args: (text := _MOMENTS(args)) and f"{text}[::-1]",  # type: ignore[operator]
    "nn.sigmoid_cross_entropy_with_logits": (
        "F.binary_cross_entropy_with_logits(logits, labels, reduction='none')"
    ),
    "nn.softmax_cross_entropy_with_logits": _only(
        "", _cross_entropy("labels.reshape(-1, labels.shape[-1])")
    ),
    "nn.sparse_softmax_cross_entropy_with_logits": lambda args: _cross_entropy(
        _integers(args["labels"].ravel())
    ),
    "nn.embedding_lookup": _only("ids", lambda args: f"F.embedding({_integers(args['ids'])}, x)"),
    "broadcast_to": lambda args: f"torch.broadcast_to(x, {plain(args['shape'])})",
    "expand_dims": lambda args: f"torch.unsqueeze(x, {_axis(args)})",
    "squeeze": lambda args: f"torch.squeeze(x, {_axis(args)})" if args else "torch.squeeze(x)",
    "meshgrid": lambda args: f"torch.meshgrid(x, y, indexing={args.get('indexing', 'xy')!r})",
    "pad": _pad,
    "repeat": lambda args: (
        f"torch.repeat_interleave(x, {_integers(args['repeats'])}, {args.get('axis')})"
    ),
    "reverse": lambda args: f"torch.flip(x, {_axis(args)})",
    "roll": lambda args: f"torch.roll(x, {plain(args['shift'])}, {_axis(args)})",
    "split": _split,
    "tile": lambda args: f"torch.tile(x, {plain(args['multiples'])})",
    "unstack": lambda args: f"torch.unbind(x, {_axis(args)})",
    "boolean_mask": lambda args: f"x[{':, ' * _axis(args)}{_mask(args['mask'])}]",
    "gather_nd": _only("indices", lambda args: f"x[{_index(args)}]"),
    "scatter_nd": lambda args: (
        f"torch.index_put(updates.new_zeros({plain(args['shape'])}), ({_index(args)}), updates,"
        " accumulate=True)"
    ),
    "tensor_scatter_nd_add": lambda args: f"torch.index_put(x, ({_index(args)}), updates, True)",
    "tensor_scatter_nd_update": _overwrite,
    "strided_slice": _strided,
    "einsum": lambda args: (
        f"torch.einsum(equation, {', '.join('xyz'[: args['equation'].count(',') + 1])})"
    ),
    "tensordot": "torch.tensordot(x, y, axes)",
    "linalg.matvec": lambda args: f"torch.matmul({_arranged('a', args)}, b[..., None])[..., 0]",
    "linalg.cross": "torch.linalg.cross(x, y)",
    "linalg.matrix_transpose": lambda args: "x.mH" if args.get("conjugate") else "x.mT",
    "linalg.band_part": _band_part,
    "linalg.diag": _only("k", lambda args: _diagonal("diag_embed", args)),
    "linalg.diag_part": _only("k", lambda args: _diagonal("linalg.diagonal", args)),
    "linalg.inv": lambda args: f"torch.linalg.inv({_arranged('a', args)})",
    # With one axis fewer than `a`, the right side could be read as a batch of vectors.
    "linalg.solve": lambda args: (
        f"torch.linalg.solve({_arranged('a', args)}, rhs[(None,) * (a.ndim - rhs.ndim)])"
    ),
    "linalg.triangular_solve": _triangular_solve,
    "linalg.cholesky_solve": "torch.cholesky_solve(rhs, a)",
    "linalg.lstsq": _only("", "torch.linalg.lstsq(a, rhs, driver='gels').solution"),
    "linalg.pinv": lambda args: f"torch.linalg.pinv(a, rtol={args.get('rcond')})",
    "linalg.qr": "(lambda q, r: (lambda signs: (q * signs[..., None, :], signs[..., None] * r))"
    "(torch.sign(torch.linalg.diagonal(r.detach()).real)))(*torch.linalg.qr(a))",
    "linalg.eigh": "(lambda w, v: (w, (v * (1 + torch.arange(v.shape[-1]))) @ v.mH))"
    "(*torch.linalg.eigh(a))",
    "linalg.svd": _svd,
    "signal.rfft": _fourier("rfft"),
    "signal.irfft": _fourier("irfft"),
    "signal.rfft2d": _fourier("rfft2", length=""),
    "image.resize": _only("size method antialias", _resize),
    "image.rot90": lambda args: f"torch.rot90(x, {args['k']}, (-3, -2))",
    "image.flip_left_right": "torch.flip(x, (-2,))",
    "vectorized_map": "torch.vmap(lambda item: torch.sin(item) * y)(x)",
    "recompute_grad": (
        "torch.utils.checkpoint.checkpoint(lambda a, b: a.sin() * b, x, y, use_reentrant=False)"
    ),
}


def _diagonal(function: str, args: Args) -> str | None:
    offset = args.get("k", 0)
    return None if isinstance(offset, tuple) else f"torch.{function}(x, offset={offset})"
