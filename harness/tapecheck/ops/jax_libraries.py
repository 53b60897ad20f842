"""What `jax.nn`, `image`, `random` and `scipy` have and TensorFlow lacks."""

import numpy as np

from tapecheck.ops.row import SINGLE, Op, Operand, X, Y, call, grid, jax_only

_ENTRIES = call((2,))
_MASK = np.array([True, False, True])
_SCALE = Operand("scale", low=0)
_KEY = "jax.random.key(1)"
_POSITIVE, _SHARE = Operand("x", low=0), Operand("x", low=0, high=1)
_A, _B = Operand("a", low=0), Operand("b", low=0)
_MATRIX = Operand("a", structure="matrix")
_COVARIANCE = Operand("cov", structure="positive_definite")

_ACTIVATIONS = (
    "celu", "glu", "hard_sigmoid", "hard_silu", "hard_tanh", "logmeanexp", "mish", "sparse_plus",
    "sparse_sigmoid", "squareplus", "standardize",
)  # fmt: skip
_SPECIAL = {
    "beta": [_A, _B],
    "boxcox": [_POSITIVE, Y],
    "entr": [_POSITIVE],
    "erfcx": [X],
    "gamma": [_POSITIVE],
    "hyp1f1": [_A, _B, X],
    "kl_div": [_A, _B],
    "log_ndtr": [X],
    "logit": [_SHARE],
    "ndtr": [X],
    "owens_t": [X, Y],
    "poch": [_A, _B],
    "rel_entr": [_A, _B],
}
_DENSITIES = {
    "norm.logpdf": [X, Y, _SCALE],
    "norm.logcdf": [X, Y, _SCALE],
    "laplace.cdf": [X, Y, _SCALE],
    "logistic.logpdf": [X, Y, _SCALE],
    "gamma.logpdf": [_POSITIVE, _A],
    "beta.logpdf": [_SHARE, _A, _B],
    "t.logpdf": [X, _A],
    "truncnorm.logpdf": [_SHARE, Operand("a", high=-0.25), Operand("b", low=1)],
}


def _rotation(name: str, operand: str, size: int, chain: str) -> Op:
    path = "scipy.spatial.transform.Rotation"
    spelling = f"jax.{path}.{chain}"
    return jax_only(f"{path}.{name}", [Operand(operand)], call((size,)), spelling, slowness=10)


ROWS = [
    *(jax_only(f"nn.{name}", [X], call((4,))) for name in _ACTIVATIONS),
    jax_only("nn.log1mexp", [_POSITIVE], _ENTRIES),
    *(
        jax_only(
            f"nn.{name}.masked", [X], call((3,), where=_MASK), f"jnp.exp(jax.nn.{name}(x, **args))"
        )
        for name in ("softmax", "log_softmax")
    ),
    jax_only("image.resize", [X], grid((4,), shape=[(3,), (6,)], method=["cubic", "lanczos5"])),
    *(
        jax_only(f"scipy.special.{name}", operands, call(*[(2,)] * len(operands)))
        for name, operands in _SPECIAL.items()
    ),
    jax_only("scipy.special.multigammaln", [Operand("a", low=1)], call((2,), d=2)),
    jax_only("scipy.special.sici", [X], _ENTRIES, outputs=2),
    *(
        jax_only(f"scipy.stats.{name}", operands, call(*[()] * len(operands)))
        for name, operands in _DENSITIES.items()
    ),
    jax_only(
        "scipy.stats.multivariate_normal.logpdf",
        [X, Operand("mean"), _COVARIANCE],
        call((2,), (2,), (2, 2)),
    ),
    jax_only("scipy.linalg.polar", [_MATRIX], call((2, 2), method="svd"), outputs=2),
    jax_only("scipy.linalg.toeplitz", [X], call((3,))),
    jax_only(
        "scipy.sparse.linalg.cg",
        [_COVARIANCE, X],
        call((2, 2), (2,)),
        "jax.scipy.sparse.linalg.cg(cov, x, tol=1e-12)[0]",
        dtypes=("float64",),
    ),
    jax_only("scipy.signal.fftconvolve", [X, Y], grid((3,), (2,), mode=["full", "same"])),
    jax_only("numpy.linalg.matrix_power", [_MATRIX], grid((2, 2), n=[3, -2])),
    jax_only("numpy.quantile", [X, Operand("q", low=0, high=1)], call((4,), ())),
    jax_only(
        "numpy.interp",
        [X, Y],
        call((3,), (3,)),
        "jnp.interp(x, jnp.array([-2, 1.1, 3], x.dtype), y)",
    ),
    _rotation("magnitude", "quat", 4, "from_quat(quat).magnitude()"),
    jax_only(
        "nn.logsumexp",
        [X, Operand("b", low=0)],
        call((3,), (3,)) + call((3,), (3,), where=_MASK),
        "jax.nn.logsumexp(x, b=b, **args)",
    ),
    jax_only(
        "nn.dot_product_attention",
        [Operand("query"), Operand("key"), Operand("value")],
        grid((2, 1, 2), (2, 1, 2), (2, 1, 2), is_causal=[False, True]),
        dtypes=SINGLE,
    ),
    jax_only(
        "image.scale_and_translate",
        [X, Operand("scale", low=0.125), Operand("translation")],
        grid((4,), (1,), (1,), method=["cubic", "linear", "lanczos3"]),
        "jax.image.scale_and_translate(x, (3,), (0,), scale, translation, **args)",
    ),
    jax_only(
        "random.truncated_normal",
        [Operand("lower", low=-3, high=0), Operand("upper", low=0, high=3)],
        call((), ()),
        f"jax.random.truncated_normal({_KEY}, lower, upper, (3,), lower.dtype)",
        random=True,
    ),
    jax_only(
        "scipy.ndimage.map_coordinates",
        [X, Operand("at")],
        grid((4,), (2,), mode=["nearest", "constant", "wrap"]),
        "jax.scipy.ndimage.map_coordinates(x, [at], 1, **args)",
    ),
    _rotation("from_rotvec", "rotvec", 3, "from_rotvec(rotvec).as_matrix()"),
    _rotation("as_rotvec", "angles", 3, "from_euler('xyz', angles).as_rotvec()"),
]
