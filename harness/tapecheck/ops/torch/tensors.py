"""Functions of `torch` and methods of its tensors: arithmetic, views, and writing in place."""

from tapecheck.ops.minor.making import each
from tapecheck.ops.torch.making import rows

_AT = "torch.tensor([2, 0, 2])"
_APART = "torch.tensor([2, 0, 1])"
_MASK = "torch.tensor([True, False, True])"
_REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")

_ENTRYWISE = (
    each("trunc frac sign deg2rad rad2deg exp2 positive nan_to_num", "x")
    + each("copysign fmax fmin fmod logaddexp2 rsub true_divide clamp_min clamp_max", "x, y")
    + """
add(x, y, alpha=-2)
div(x, y, rounding_mode='trunc')
round(x, decimals=1)
clamp(x, -1.0, 1.0)
clamp(x, max=y)
pow(x, 3)
pow(p, 0.5)
pow(2.0, x)
pow(x, torch.tensor([0, 2, 3]))
float_power(p, y)
ldexp(x, y)
ldexp(x, torch.tensor([-2, 3, 0]))
logit(u)
logit(u, eps=0.25)
mvlgamma(p + 1, 2)
lerp(x, y, z)
lerp(x, y, 0.75)
addcmul(x, y, z, value=0.5)
addcdiv(x, y, z, value=0.5)
"""
)
_REDUCING = (
    each("max min median nanmedian nansum nanmean std var norm", "m")
    + each("max min median nanmedian mode cummax cummin aminmax", "m, dim=1")
    + each("std_mean var_mean", "m, dim=1")
    + """
norm(m, p=3, dim=1)
norm(m, p='nuc')
norm(m, p=0.5)
std(m, dim=0, correction=0.5)
nansum(m + torch.tensor([0, torch.nan, 0]), 1)
nanmean(m + torch.tensor([0, torch.nan, 0]), 1)
kthvalue(m, 2)
topk(m, 2, dim=1, largest=False)
msort(m)
quantile(wave, 0.3)
quantile(m, u, dim=1)
quantile(wave, 0.3, interpolation='midpoint')
nanquantile(wave, 0.3)
dist(x, y)
dist(x, y, 3)
cdist(m, n)
cdist(m, n, 1)
cdist(m, n, compute_mode='use_mm_for_euclid_dist')
renorm(m, 2, 0, 1.5)
cov(m)
cov(m, correction=0, aweights=p + 0.25)
corrcoef(m)
diff(m)
diff(x, n=2, prepend=y)
gradient(wave)
gradient(x, spacing=0.5, edge_order=2)
trapezoid(x, y)
trapz(m)
cumulative_trapezoid(x, y)
segment_reduce(wave, 'mean', lengths=torch.tensor([3, 5]))
segment_reduce(wave, 'max', offsets=torch.tensor([0, 3, 8]))
segment_reduce(wave, 'prod', lengths=torch.tensor([3, 0, 5]))
frexp(x)
"""
)
_PRODUCTS = (
    each("dot vdot inner outer", "x, y")
    + """
cross(x, y, 0)
mm(m, n.T)
mv(m, x)
bmm(cube, taps)
kron(a, m)
trace(m)
addmm(a, m, n.T, beta=0.5, alpha=2)
addmv(v, m, x, beta=0.5, alpha=2)
addr(m, v, x, beta=0.5, alpha=2)
addbmm(a, cube, taps, beta=0.5, alpha=2)
baddbmm(a, cube, taps, beta=0)
block_diag(a, x)
cartesian_prod(x, v)
combinations(x, 2, True)
polar(p, x)
view_as_complex(a * 1)
view_as_real(torch.complex(x, y))
conj_physical(torch.complex(x, y))
resolve_conj(torch.complex(x, y).conj())
resolve_neg(torch.complex(x, y).conj().imag)
stft(wave, 4, 2, window=torch.hann_window(4).to(wave), return_complex=True)
istft(torch.complex(c, c.T), 4, 2, window=torch.ones(4).to(c))
"""
)
_MOVES = (
    each("t t_copy flatten ravel fliplr flipud atleast_1d atleast_2d atleast_3d alias_copy", "m")
    + each("diag diagflat", "x, 1")
    + each("hstack vstack dstack column_stack", "[x, y]")
    + each("transpose transpose_copy movedim select select_copy", "m, 1, 0")
    + each("hsplit vsplit dsplit tensor_split unsafe_chunk", "cube, 2")
    + each("split_with_sizes split_with_sizes_copy", "m, [1, 2], 1")
    + each("narrow narrow_copy", "m, 1, 1, 2")
    + each("narrow narrow_copy", "m, 1, -2, 2")
    + each("as_strided as_strided_copy", "wave, (2, 3), (1, 2), 1")
    + each("diagonal diagonal_copy unsqueeze_copy unbind_copy unsafe_split", "m, 1")
    + f"""
squeeze_copy(line)
permute_copy(m, (1, 0))
expand_copy(x, (2, 3))
view_copy(m, (3, 2))
unfold_copy(wave, 0, 3, 2)
unflatten(wave, 0, (2, 4))
broadcast_tensors(x, m)
take(m, {_AT})
take_along_dim(x, {_AT}, 0)
gather(x, 0, {_AT})
gather(x, 0, {_AT}, sparse_grad=True)
masked_select(m, {_MASK})
masked_fill(m, {_MASK}, t)
masked_scatter(m, {_MASK}, n)
index_add(x, 0, {_AT}, y, alpha=2)
index_copy(x, 0, {_APART}, y)
index_fill(x, 0, {_AT}, t)
put(m, {_AT}, x, accumulate=True)
scatter(x, 0, {_APART}, y)
scatter_add(x, 0, {_AT}, y)
select_scatter(m, x, 0, 1)
slice_scatter(wave, x, 0, 1, 7, 2)
diagonal_scatter(m, v, 1)
as_strided_scatter(wave, x, (3,), (2,), 1)
constant_pad_nd(m, (1, -1), 2.0)
fill(m, t)
"""
    + "".join(f"scatter_reduce(x, 0, {_AT}, y, {how!r})\n" for how in _REDUCTIONS)
    + "".join(f"index_reduce(x, 0, {_AT}, y, {how!r})\n" for how in _REDUCTIONS[1:])
)
_METHODS = (
    each("contiguous double cdouble to_dense", "m")
    + each("view_as reshape_as", "m, tall")
    + each("__radd__ __rsub__ __rmul__ __rdiv__ __rmod__ __rpow__ __rmatmul__", "x, p")
    + f"""
to_sparse(m * m + 1)
view(m, 3, 2)
expand(x, 2, 3)
expand_as(x, m)
repeat(m, 2, 1, 2)
unfold(wave, 0, 3, 2)
sum_to_size(m, 1, 3)
to(m, torch.float64)
__getitem__(cube, (torch.tensor([1, 1]), ..., torch.tensor([[0], [1]])))
__getitem__(m.T, {_MASK})
__getitem__(cube.mT.mH, (None, 0, slice(None, None, 2)))
"""
)
# Each writes through a view, and the result is the whole tensor behind that.
_IN_PLACE = (
    each("add_ sub_ mul_ div_ copy_ atan2_ hypot_ clamp_min_ remainder_", "whole[1], x")
    + each("exp_ tanh_ sigmoid_ relu_ sin_ square_ neg_ zero_ abs_ erf_", "whole.T[1:]")
    + f"""
pow_(whole[0], 3)
fill_(whole.diagonal(), t)
cumsum_(whole[:, ::2], 1)
cumprod_(whole[:, 1:], 0)
lerp_(whole[1], x, y)
addcmul_(whole[1], x, y)
addmm_(whole[:, :2], a, b)
masked_fill_(whole[0], {_MASK}, t)
index_add_(whole[1], 0, {_AT}, x)
index_put_(whole[1], ({_AT},), x, True)
scatter_add_(whole[1], 0, {_AT}, x)
__setitem__(whole, (slice(None), {_APART}), x)
__setitem__(whole.view(-1), slice(1, 4), x)
tril_(whole[:, 1:])
"""
)
_MASKED = (
    each("sum prod mean amax amin logsumexp std var median", f"m, 1, mask={_MASK}")
    + each("softmax softmin cumsum cumprod", f"m, 1, mask={_MASK}")
    + each("norm normalize", f"m, 2.0, 1, mask={_MASK}")
    + f"""
log_softmax(m, 1, mask={_MASK})[:, ::2]
logaddexp(x, y, input_mask={_MASK})
"""
)
# A sparse tensor holds no zero, and by design passes no gradient to where one was.
_SPARSE = """
mm((a * a + 1).to_sparse(), m)
addmm(n, (a * a + 1).to_sparse(), m)
sum((m * m + 1).to_sparse(), 1)
"""

ROWS = [
    *rows("torch", _ENTRYWISE),
    *rows("torch", _REDUCING + _PRODUCTS + _MOVES, "joined({})"),
    *rows("torch.Tensor", _METHODS, "joined({})"),
    *rows("torch.Tensor", _IN_PLACE, "(lambda whole: ({}, whole)[1])(m * 1)"),
    *rows("torch.masked", _MASKED),
    *rows("torch.sparse", _SPARSE, "joined({})"),
]
