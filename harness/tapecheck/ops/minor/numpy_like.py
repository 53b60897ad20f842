"""NumPy's functions, as `tf.experimental.numpy` and `jax.numpy` have them."""

from tapecheck.ops.minor.making import each, rows

MASK = "np.array([True, False, True])"

_IN_BOTH = f"""
{each("absolute asarray atleast_1d atleast_2d atleast_3d conjugate deg2rad exp2 fabs", "x")}
{each("positive rad2deg array", "x")}
{each("fliplr flipud ravel diagflat diagonal trace diff rot90 tril", "m")}
{each("amax amin average ptp nanmean nanprod nansum cumprod", "m")}
{each("amax amin ptp nanmean nanprod nansum", "m, axis=1, keepdims=True")}
{each("append dot inner kron outer vdot logaddexp2 remainder true_divide heaviside", "x, y")}
{each("dstack hstack vstack", "[x, y]")}
append(m, n, 1)
around(x)
around(x, 1)
average(m, 1, p, True)[0]
broadcast_arrays(x, m)[0]
cross(cube[0], cube[1], 0, 0, 0)
cross(cube[0], cube[1], axis=0)
cumprod(m, 1)
diagflat(x, 1)
diagonal(cube, 1, 2, 0)
diff(m, 2, 1)
diff(m, 1, 0)
divmod(x, y)[1]
dsplit(cube, 2)[1]
dsplit(cube, [1])[0]
hsplit(m, 3)[1]
hsplit(m, [1])[1]
vsplit(m, 2)[1]
vsplit(m, [1])[0]
float_power(p, y)
full_like(m, t)
geomspace(p, q, 3)
geomspace(p, q, 2, False, axis=1)
linspace(x, y, 3, False, True, axis=1)[0]
logspace(x, y, 3)
logspace(x, y, 2, False, 2.0, axis=1)
moveaxis(cube, 0, 2)
moveaxis(cube, -1, 1)
rot90(cube, 3, (2, 1))
select([{MASK}], [x], y)
select([~{MASK}], [x], y)
swapaxes(m, 0, 1)
swapaxes(cube, -1, 0)
trace(cube, 1, 2, 0)
tril(m, 1)
vander(x)
vander(x, 4, True)
"""

_IN_TENSORFLOW = f"""
{each("abs arctan arcsinh asanyarray ascontiguousarray ceil conj copy cos cosh exp expm1", "x")}
{each("fix floor imag negative real reciprocal round sign sin sinh square tan tanh angle", "x")}
{each("arccos arcsin arctanh log log1p sqrt", "u")}
{each("add arctan2 divide floor_divide maximum minimum mod multiply nextafter subtract", "x, y")}
{each("cumsum diag flatten flip sort transpose triu max mean min prod std sum var", "m")}
{each("max mean min prod std sum", "m, axis=1, keepdims=True")}
{each("cumsum diag flip round triu", "m, 1")}
{each("concatenate stack", "[m, n]")}
{each("concatenate stack", "[m, n], 1")}
angle(x, True)
arccosh(1 + p)
array(x, copy=False, ndmin=2)
broadcast_to(x, (2, 3))
broadcast_to(t, (2,))
clip(x, -w, w)
compress({MASK}, x)
compress({MASK}, m, 1)
einsum('ij,j', m, x)
einsum('ii', a)
expand_dims(x, 0)
expand_dims(x, -1)
full((2,), t)
full((2, 3), x)
linspace(x, y, 2)
matmul(a, m)
meshgrid(x, y)[1]
pad(x, [(1, 2)], 'constant')
pad(x, [(2, 1)], 'reflect')
polyval(x, y)
power(p, y)
repeat(x, 2)
repeat(m, [1, 2], 0)
reshape(m, (3, 2))
reshape(m, (6,), 'F')
roll(x, 1)
roll(m, -2, 1)
sort(m, 0)
split(m, 2)[1]
split(m, [1], 1)[1]
squeeze(m[:1])
squeeze(m[:1], 0)
take(x, [2, 0, 2])
take(m, [4, 0], 1, mode='wrap')
take_along_axis(m, np.int32([[2, 2], [0, 1]]), 1)
take_along_axis(m, np.int32([[1, 1, 0]]), 0)
tensordot(m, n)
tensordot(a, m, 1)
tile(x, 2)
tile(x, (2, 1))
transpose(cube, (1, 2, 0))
var(m, axis=1, ddof=1, keepdims=True)
where({MASK}, x, y)
where(~{MASK}, x, t)
"""

_MASKED = f"m, axis=1, keepdims=True, where={MASK}"
_IN_JAX = f"""
{each("asinh atan degrees radians trunc nan_to_num unwrap ediff1d gradient poly polyder", "x")}
{each("polyint trapezoid cumulative_prod cumulative_sum", "x")}
{each("acos asin atanh", "u")}
{each("atan2 copysign fmax fmin fmod convolve correlate polyadd polymul polysub vecdot", "x, y")}
{each("setdiff1d setxor1d union1d", "x, y, size=3")}
{each("setdiff1d setxor1d union1d", "x, y, size=7, fill_value=0.5")}
{each("unique unique_values", "x, size=3")}
{each("block column_stack concat", "[x, y]")}
{each("median nanmax nanmedian nanmin nanstd nanvar nancumprod nancumsum cov corrcoef", "m")}
{each("median nanmedian", "m, 1, keepdims=True")}
{each("nancumprod nancumsum", "m, 1")}
{each("amax amin max min nanmax nanmin nanprod nansum prod sum", f"{_MASKED}, initial=0.5")}
{each("mean nanmean", _MASKED)}
{each("nanstd nanvar std var", f"{_MASKED}, ddof=1, mean=y[:2, None]")}
{each("std var", "m, correction=1")}
{each("nanpercentile nanquantile percentile", "x, 0.3")}
{each("nanpercentile nanquantile percentile quantile", "m, u, 1, method='midpoint', keepdims=True")}
{each("cumulative_prod cumulative_sum", "m, axis=1, include_initial=True")}
{each("convolve correlate", "x, y[:2], 'same'")}
{each("unique_all unique_counts unique_inverse", "x, size=3", "[0]")}
{each("unique_all unique_counts unique_inverse", "x, size=4, fill_value=t", "[0]")}
{each("frexp modf", "x", "[0]")}
acosh(1 + p)
angle(x + 1j * y, True)
apply_along_axis(jnp.cumprod, 0, m)
apply_along_axis(jnp.multiply, 1, m, x)
apply_over_axes(jnp.sum, m, [0])
apply_over_axes(jnp.prod, cube, [0, 2])
array_split(x, 2)[0]
array_split(m, [1], 1)[1]
astype(x, x.dtype)
average(m, 1, p, keepdims=True)
bincount(np.int32([2, 0, 2]), x, length=3)
bincount(np.int32([1, 0, 1]), x, 3, length=4)
choose(np.int32([1, 0, 1]), [x, y], mode='clip')
choose(np.int32([3, 0, 1]), [x, y], mode='wrap')
compress({MASK}, x, size=2)
compress(~{MASK}, m, 1, size=3, fill_value=t)
concat([m, n], axis=1)
corrcoef(m.T, n.T, False)
cov(m.T, n.T, False, True, 1, np.int32([1, 2, 1]), p)
delete(x, 1)
delete(m, np.int32([0, 2]), 1, assume_unique_indices=True)
diff(x, prepend=t, append=y)
ediff1d(x, t, y)
extract({MASK}, x, size=3)
extract(~{MASK}, x, size=2, fill_value=t)
fill_diagonal(wave.reshape(4, 2), t, inplace=False)
full_like(m, t, shape=(2,))
gradient(m, w, axis=1)
histogram(np.float32([0, 1, 3]), 2, weights=x)[0]
histogram(np.float32([0, 1, 4]), 3, (0, 5), p, True)[0]
histogram2d(np.float32([0, 1, 3]), np.float32([0, 3, 1]), 2, weights=x)[0]
histogramdd(np.float32([[0], [1], [3]]), 2, weights=x)[0]
histogram_bin_edges(x)
histogram_bin_edges(x, 2, (t, t + 1))
insert(x, 1, t)
insert(m, np.int32([0, 2]), t, 1)
interp(x, jnp.array([-1, 0.9, 1.3], x.dtype), y, t, w)
interp(x, jnp.array([-1, 0.9, 1.3], x.dtype), y, period=3.0)
ldexp(x, np.int32([2, -1, 0]))
ldexp(x, 3)
intersect1d(x, x[::-1], size=3)
kaiser(4, w)
kaiser(5, w)
meshgrid(x, y, sparse=True)[1]
nan_to_num(x, nan=1.0, posinf=2.0, neginf=3.0)
partition(x, 1)
partition(m, 0, 0)
permute_dims(m, (1, 0))
permute_dims(cube, (1, 2, 0))
piecewise(x, [{MASK}], [jnp.sin, jnp.cos])
piecewise(x, [~{MASK}], [jnp.multiply, jnp.add], t)
place(x, {MASK}, y[:2], inplace=False)
place(x, ~{MASK}, t, inplace=False)
polyder(wave, 2)
polydiv(wave, x)[0]
polyfit(np.float32([0, 1, 3]), x, 1)
polyfit(x, y, 2, 1e-9, True, p)[0]
polyint(x, 2, y[:2])
pow(p, y)
put(x, np.int32([2, 0]), y[:2], inplace=False)
put(x, np.int32([5]), t, 'clip', inplace=False)
put_along_axis(m, np.int32([[2], [0]]), t, 1, False)
put_along_axis(m, np.int32([[1, 0, 5]]), t, 0, False, mode='clip')
ravel(m, 'F')
repeat(x, np.int32([2, 0, 1]), total_repeat_length=4)
reshape(m, (6,), 'F')
resize(x, (2, 2))
resize(x, (2,))
rollaxis(cube, 2)
rollaxis(cube, 0, 2)
roots(x, strip_zeros=False).real.sum()
round(x, 1)
sort(x, stable=False)
sort_complex(x + 1j * y).imag
take(x, np.int32([0, 5]), mode='wrap', unique_indices=True, indices_are_sorted=True)
take(x, np.int32([1, 5]), fill_value=0.5)
take_along_axis(m, np.int32([[1, 0, -5]]), 0, 'fill', 0.5, wrap_negative_indices=False)
trapezoid(m, x, axis=1)
trapezoid(m, dx=w, axis=0)
unique(m, True, True, True, 1, size=4, fill_value=t)[0]
unwrap(m, 1.0, 0, 2.0)
vecdot(m, n, axis=0)
vecmat(x, m.T)
vectorize(jnp.sin)(x)
vectorize(jnp.dot, signature='(k),(k)->()')(m, x)
"""

_TRANSFORMS = f"""
{each("fftshift ifftshift", "m")}
{each("fftshift ifftshift", "m, 1")}
hfft(x + 1j * y)
hfft(m + 1j * n, 3, 0, 'ortho')
ihfft(x).imag
{each("fft ifft rfft ihfft", "m, 4, 0, 'ortho'", ".imag")}
{each("fft2 fftn ifft2 ifftn rfft2 rfftn", "m, (4, 3), (1, 0), 'ortho'", ".imag")}
irfft(m + 1j * n, 3, 0, 'ortho')
{each("irfft2 irfftn", "m + 1j * n, (4, 3), (1, 0), 'forward'")}
"""

ROWS = [
    *rows("tf.experimental.numpy", _IN_BOTH + _IN_TENSORFLOW),
    *rows("jax.numpy", _IN_BOTH + _IN_JAX),
    *rows("jax.numpy.fft", _TRANSFORMS),
]
