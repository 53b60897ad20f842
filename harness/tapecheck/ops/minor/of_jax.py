"""JAX's primitives under their own names, its matrix functions, its samplers and its SciPy."""

from tapecheck.ops.minor.making import each, rows
from tapecheck.ops.minor.numpy_like import MASK
from tapecheck.ops.row import SINGLE

_AT = "np.int32([[2], [0]])"
_SCATTER = "jax.lax.ScatterDimensionNumbers((), (0,), (0,))"
_GATHER = "jax.lax.GatherDimensionNumbers((), (0,), (0,))"
_SCATTERS = "scatter scatter_add scatter_max scatter_min scatter_sub"
_SORTED = "indices_are_sorted=True, mode='clip'"
_LINE = "x[None, None], y[None, None, :2]"
_LAST = "('NWC', 'WIO', 'NWC')"

_LAX = f"""
{each("abs asinh atan bessel_i0e bessel_i1e cbrt ceil cos cosh erf erfc exp expm1 floor", "x")}
{each("logistic neg reciprocal round sign sin sinh square tan tanh", "x")}
{each("acos asin atanh erf_inv log log1p sqrt", "u")}
{each("digamma lgamma", "p")}
{each("add atan2 div max min mul nextafter sub dot", "x, y")}
{each("igamma igammac pow", "p, q")}
{each("real imag", "x + 1j * y")}
{each("reduce_max reduce_min reduce_prod reduce_sum rev", "m, (0,)")}
{each("reduce_max reduce_min reduce_prod reduce_sum rev", "m, (0, 1)")}
{each("concatenate stack", "[m, n], 0")}
{each("concatenate stack", "[m, n], 1")}
{each(_SCATTERS + " scatter_mul", f"x, {_AT}, y[:2], {_SCATTER}, unique_indices=True")}
{each(_SCATTERS, f"x, np.int32([[0], [7]]), y[:2], {_SCATTER}, {_SORTED}")}
{each("dynamic_index_in_dim index_in_dim", "m, 1")}
{each("dynamic_index_in_dim index_in_dim", "m, 2, 1, False")}
acosh(1 + p)
approx_min_k(x, 2)[0]
approx_min_k(m, 1, 0, 0.5, 2, False)[0]
associative_scan(jnp.add, m, axis=1)
batch_matmul(cube, taps)
betainc(jnp.full_like(u, 2), jnp.full_like(u, 1.5), u)
broadcast(x, (2,))
broadcast(t, (2, 1))
broadcast_in_dim(x, (3, 2), (0,))
broadcast_in_dim(x, (2, 3), (1,))
broadcast_like(t, m)
broadcast_to_rank(x, 2)
broadcast_to_rank(x, 3)
collapse(cube, 1)
collapse(cube, 0, 2)
conj(x + 1j * y).imag
conv({_LINE}, (1,), 'VALID')
conv({_LINE}, (2,), 'SAME')
conv_general_dilated_local(x[None, None], a[None], (1,), 'VALID', (2,))
conv_general_dilated_patches(steps, (2,), (1,), [(1, 0)], (2,), dimension_numbers={_LAST})
conv_with_general_padding({_LINE}, (1,), [(1, 0)], (2,), None)
conv_with_general_padding({_LINE}, (2,), [(0, 2)], None, (2,))
cummin(m, 1)
cumsum(m, 1, True)
dot(m, n, dimension_numbers=(((1,), (1,)), ((0,), (0,))))
dot_general(m, n, (((1,), (1,)), ((), ())))
dot_general(cube, taps, (((0,), (2,)), ((1,), (0,))))
dynamic_slice_in_dim(x, 1, 2)
dynamic_slice_in_dim(m, 7, 1, 1, allow_negative_indices=False)
dynamic_update_index_in_dim(m, x, 1, 0)
dynamic_update_index_in_dim(m, x[:2], 7, 1, allow_negative_indices=False)
dynamic_update_slice_in_dim(x, y[:2], 1, 0)
dynamic_update_slice_in_dim(m, a, 7, 1, allow_negative_indices=False)
expand_dims(x, (0,))
expand_dims(x, (0, 2))
fft(x + 1j * y, 'fft', (3,)).imag
fft(m, 'rfft', (2, 3)).imag
fori_loop(1, 3, lambda i, v: v * y, x, unroll=2)
full((2,), t)
full((2, 3), t)
full_like(x, t)
full_like(x, t, shape=(2,))
gather(x, {_AT}, {_GATHER}, (1,), unique_indices=True)
gather(x, np.int32([[0], [7]]), {_GATHER}, (1,), indices_are_sorted=True, mode='fill',
    fill_value=0.5)
index_take(m, [np.int32([1, 1])], (0,))
index_take(m, [np.int32([2, 0])], (1,))
map(jnp.sin, x, batch_size=2)
platform_dependent(x, default=jnp.sin)
platform_dependent(x, cpu=jnp.sin, default=jnp.cos)
polygamma(jnp.ones_like(p), p)
reduce(m, m.dtype.type(0), jax.lax.add, [1])
reshape(m, (6,))
reshape(m, (3, 2), (1, 0))
round(x, jax.lax.RoundingMethod.TO_NEAREST_EVEN)
scan(lambda v, _: (v * y, v), x, None, 3, unroll=2)[1]
scatter_apply(x, {_AT}, jnp.sin, {_SCATTER}, update_shape=(2,))
select({MASK}, x, y)
select(True, x, y)
select_n(np.int32(1), x, y)
slice(m, (0, 1), (2, 3))
slice(wave, (1,), (8,), (3,))
slice_in_dim(x, 1, 3)
slice_in_dim(m, 0, None, 2, 1)
sort(x)
sort((m, n), 0, False, 2)[1]
sort_key_val(m, n, 0, False)[1]
squeeze(m[:1], (0,))
squeeze(m[:, :1], (1,))
tile(x, (2,))
tile(m, (2, 1))
top_k(m, 1, axis=0)[0]
transpose(m, (1, 0))
transpose(cube, (1, 2, 0))
unstack(m)[1]
unstack(m, 1)[1]
zeta(jnp.full_like(p, 2), p)
"""

_PRIMITIVE_MATRICES = """
cholesky(s)
cholesky(s, symmetrize_input=False)
eig(s, compute_left_eigenvectors=False, compute_right_eigenvectors=False)[0].real.prod()
eigh(s)[1]
eigh(s, lower=False, symmetrize_input=False)[0]
householder_product(a, x[:2])
lu(a)[0]
qr(a)[1]
qr(m.T, full_matrices=False)[0]
svd(a)[0]
svd(m, full_matrices=False, compute_uv=False)
qdwh(a)[0]
triangular_solve(s, b)
triangular_solve(s, b, left_side=True, lower=True, transpose_a=True, unit_diagonal=True)
"""

_NUMPY_MATRICES = f"""
{each("cond matrix_norm matrix_transpose svdvals", "a")}
{each("cross outer vecdot", "x, y")}
cholesky(s, upper=True, symmetrize_input=False)
cond(a, 'fro')
cross(m.T, n.T, axis=0)
eig(s)[0].real.prod()
eigh(s, 'U', False)[0]
eigvalsh(s, 'U', symmetrize_input=False)
lstsq(m.T, x, 1e-6)[0]
matmul(a, m)
matrix_norm(m, keepdims=True, ord='nuc')
multi_dot([a, m, x])
pinv(s, hermitian=True)
qr(a, 'complete')[1]
slogdet(a, method='qr')[1]
svd(s, compute_uv=False, hermitian=True)
tensordot(m, n)
tensordot(a, m, axes=1)
tensorinv(s.reshape(1, 2, 2))
tensorinv(s.reshape(2, 1, 2), 1)
tensorsolve(s, x[:2])
tensorsolve(s, x[:2], (0,))
trace(m, offset=1)
vecdot(m, n, axis=0)
"""

_SCIPY_MATRICES = f"""
{each("cholesky det inv", "s")}
{each("circulant companion fiedler fiedler_companion hankel", "x")}
{each("hankel toeplitz", "x, y")}
block_diag(a, m)
cho_factor(s)[0]
cho_factor(s, True)[0]
cholesky(s, True)
convolution_matrix(x, 2)
convolution_matrix(x, 3, 'same')
eigh(s, eigvals_only=True)
eigh(s, lower=False)[1]
expm(jnp.triu(a), upper_triangular=True, max_squarings=8)
expm_frechet(a, b)[1]
expm_frechet(a, b, compute_expm=False)
leslie(x, y[:2])
lu(a)[2]
lu(a, True)[0]
lu_solve((s, np.int32([1, 1])), b)
lu_solve((s, np.int32([0, 1])), b, 1)
polar(a, 'left', method='svd')[1]
qr(a)[1]
qr(m.T, mode='economic', pivoting=True)[1]
qr_multiply(a, b)[0]
qr_multiply(a, b, 'left')[1]
hessenberg(a)
sqrtm(s).real
solve(a, b)
solve(s, b, lower=True, assume_a='pos')
solve_triangular(a, b, unit_diagonal=True)
svd(a)[1]
svd(m, False, False)
"""

_SEGMENTS = "ops.segment_max ops.segment_min ops.segment_prod ops.segment_sum"
_HEADS = "cube, taps, cube"
_LIBRARIES = f"""
{each("nn.celu nn.elu nn.squareplus", "x, w")}
nn.dot_product_attention({_HEADS}, a[None], np.tri(2, dtype=bool)[None], scale=0.5,
    local_window_size=1)
nn.dot_product_attention({_HEADS}, query_seq_lengths=np.int32([2]),
    key_value_seq_lengths=np.int32([1]), return_residual=True)[0]
nn.glu(m, 0)
nn.identity(x)
nn.logmeanexp(m, 1, {MASK}, True)
nn.logsumexp(x, return_sign=True)[0]
nn.standardize(m, 1, where={MASK}, algorithm='stable')
image.scale_and_translate(m, (2, 2), (1,), p[:1], x[:1], 'linear', False)
{each(_SEGMENTS, "x, np.int32([0, 1, 7]), 3, True, True, 2, 'clip'")}
"""

_SPECTRA = "nperseg=4, noverlap=1, nfft=6, window='boxcar', fs=2.0, detrend='linear', axis=0"
_SOLVERS = "sparse.linalg.bicgstab sparse.linalg.cg sparse.linalg.gmres"
_SCIPY = f"""
{each("special.expit special.i0 special.log_softmax special.softmax", "x")}
{each("special.exp1 special.factorial special.loggamma", "p")}
{each("special.log_softmax special.softmax", "m, axis=0")}
special.bessel_jn(p + 1, v=1)
special.bessel_jn(p + 1, v=2, n_iter=30)
special.boxcox1p(p, y)
special.comb(p + q, q)
special.comb(p, q, repetition=True)
special.hyp2f1(0.5, 1.5, 2.25, u / 2)
special.log_ndtr(x, 5)
special.multigammaln(p + 1, 3)
special.sph_harm_y(np.int32([2, 1, 2]), np.int32([1, 0, 2]), u * 3, x, n_max=2).real
special.wofz(x + 1j * p).imag
{each("fft.dctn fft.idct fft.idctn", "m")}
{each("fft.dct fft.idct", "m, 2, 3, 0, 'ortho'")}
{each("fft.dctn fft.idctn", "m, 2, (4,), (1,), 'ortho'")}
{each("signal.convolve signal.correlate", "x, y")}
{each("signal.convolve signal.correlate", "x, y[:2], 'same', 'fft'")}
{each("signal.convolve2d signal.correlate2d", "m, a")}
{each("signal.convolve2d signal.correlate2d", "m, a, 'same'")}
signal.csd(wave, wave[::-1], nperseg=4)[1].real
signal.csd(wave, wave[::-1], {_SPECTRA}, return_onesided=False, scaling='spectrum',
    average='median')[1].real
signal.detrend(x)
signal.detrend(m, 0, 'constant')
signal.fftconvolve(m, n, axes=1)
signal.istft(m.T + 1j * n.T)[1]
signal.istft(m + 1j * n, 2.0, 'boxcar', 3, 1, 4, True, False, 0, 1)[1]
signal.stft(wave, nperseg=4)[2].imag
signal.stft(wave, {_SPECTRA}, return_onesided=False, boundary='even', padded=False)[2].imag
signal.welch(wave, nperseg=4)[1]
signal.welch(wave, {_SPECTRA}, return_onesided=False, scaling='spectrum', average='median')[1]
integrate.trapezoid(m, x)
integrate.trapezoid(m, dx=w, axis=0)
ndimage.map_coordinates(x, [y], 0, cval=0.5)
sparse.linalg.bicgstab(s, x[:2], tol=1e-12)[0]
sparse.linalg.gmres(s, x[:2], tol=1e-12)[0]
{each(_SOLVERS, "s, x[:2], y[:2], tol=0.0, atol=1e-12, maxiter=9, M=lambda v: v / 2", "[0]")}
stats.sem(x)
stats.sem(m, 1, 0, 'omit', keepdims=True)
"""

_CONTINUOUS = "cdf logcdf logpdf logsf pdf sf"
_COUNTS = "np.int32([1, 3, 2])"
# Each with its methods, a point inside its support, and its parameters. Most end in a location `t`
# and a scale `w`.
_LAWS = {
    "bernoulli": ("logpmf pmf", "1, u"),
    "beta": (_CONTINUOUS, "t + w * u, p, q, t, w"),
    "betabinom": ("logpmf pmf", f"{_COUNTS}, 4, p, q"),
    "binom": ("logpmf pmf", f"{_COUNTS}, 4, u"),
    "cauchy": (_CONTINUOUS, "x, t, w"),
    "chi2": (_CONTINUOUS, "t + p, q, t, w"),
    "dirichlet": ("logpdf pdf", "u[:2] / 2, p"),
    "expon": (_CONTINUOUS, "t + p, t, w"),
    "gamma": (_CONTINUOUS, "t + p, q, t, w"),
    "gennorm": ("cdf logpdf pdf", "x, p"),
    "geom": ("logpmf pmf", f"{_COUNTS}, u"),
    "gumbel_l": (_CONTINUOUS, "x, t, w"),
    "gumbel_r": (_CONTINUOUS, "x, t, w"),
    "laplace": ("logpdf pdf", "x, t, w"),
    "logistic": ("cdf pdf sf", "x, t, w"),
    "multinomial": ("logpmf pmf", f"{_COUNTS}, 6, p / p.sum()"),
    "multivariate_normal": ("pdf", "x[:2], y[:2], s"),
    "nbinom": ("logpmf pmf", f"{_COUNTS}, 4, u"),
    "norm": ("cdf logsf pdf sf", "x, t, w"),
    "pareto": (_CONTINUOUS, "t + w + p, q, t, w"),
    "poisson": ("cdf logpmf pmf", f"{_COUNTS}, p"),
    "t": ("logpdf pdf", "x, p, t, w"),
    "truncnorm": (_CONTINUOUS, "t + w * u, -p, 1 + q, t, w"),
    "uniform": ("cdf logpdf pdf", "t + w * u, t, w"),
    "vonmises": ("logpdf pdf", "x, p"),
    "wrapcauchy": ("logpdf pdf", "6 * u, u[::-1]"),
}
_QUANTILES = "cauchy.isf cauchy.ppf expon.ppf gumbel_l.ppf gumbel_r.ppf logistic.isf logistic.ppf"
_STATISTICS = f"""
{"".join(each(" ".join(f"{law}.{x}" for x in of.split()), at) for law, (of, at) in _LAWS.items())}
{each(f"{_QUANTILES} norm.isf norm.ppf uniform.ppf", "u, t, w")}
bernoulli.cdf(0, u)
{each("bernoulli.logpmf bernoulli.pmf geom.logpmf geom.pmf", "2, u, 1")}
{each("binom.logpmf binom.pmf nbinom.logpmf nbinom.pmf", "2, 3, u, 1")}
{each("betabinom.logpmf betabinom.pmf", "2, 3, p, q, 1")}
{each("poisson.cdf poisson.logpmf poisson.pmf", "2, p, 1")}
pareto.ppf(u, q, t, w)
poisson.entropy(p)
"""

_KEY = "jax.random.key(1)"
_SAMPLERS = f"""
{each("lognormal pareto rayleigh wald", f"{_KEY}, p, dtype=p.dtype")}
{each("lognormal pareto rayleigh wald", f"{_KEY}, p, (2, 3), p.dtype")}
choice({_KEY}, x)
choice({_KEY}, m, (2,), False, np.float32([0.5, 0.25, 0.25]), 1)
double_sided_maxwell({_KEY}, t, w, dtype=t.dtype)
multivariate_normal({_KEY}, x[:2], s, dtype=x.dtype)
multivariate_normal({_KEY}, x[:2], s, (2,), x.dtype, 'eigh')
permutation({_KEY}, x)
permutation({_KEY}, m, 1, True)
triangular({_KEY}, -1 - p, u, 2 + q, dtype=p.dtype)
uniform({_KEY}, (3,), p.dtype, -p, q)
uniform({_KEY}, (2, 3), p.dtype, -p, q)
weibull_min({_KEY}, w, p[0], dtype=w.dtype)
weibull_min({_KEY}, w, p[0], (2,), w.dtype)
"""

# Over the rows of `m`, each of which is `v`.
_COLLECTIVES = f"""
{each("all_gather pmax pmean pmin psum", "v, 'i'")}
all_gather(v, 'i', axis=1)
all_gather(v, 'i', tiled=True)
all_to_all(v[:2], 'i', 0, 0)
ppermute(v, 'i', [(0, 1), (1, 0)])
ppermute(v, 'i', [(0, 0), (1, 1)])
pshuffle(v, 'i', [1, 0])
pshuffle(v, 'i', [0, 1])
psum_scatter(v[:2], 'i')
psum_scatter(v[:2], 'i', tiled=True)
pswapaxes(v[:2], 'i', 0)
"""

ROWS = [
    *rows("jax.lax", _LAX),
    *rows("jax.lax", _COLLECTIVES, "jax.vmap(lambda v: {}, axis_name='i')(m)"),
    *rows("jax.lax.linalg", _PRIMITIVE_MATRICES),
    *rows("jax.numpy.linalg", _NUMPY_MATRICES),
    *rows("jax.scipy.linalg", _SCIPY_MATRICES),
    *rows("jax", _LIBRARIES, dtypes=SINGLE),
    *rows("jax.scipy", _SCIPY),
    # In float32, adding the location would round away a small scale before the law saw it.
    *rows("jax.scipy.stats", _STATISTICS, dtypes=("float64",)),
    *rows("jax.random", _SAMPLERS),
]
