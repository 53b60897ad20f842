"""What `jax.nn`, `image`, `random` and `scipy` have and TensorFlow lacks."""

import numpy as np

from tapecheck.ops.row import SINGLE, Operand, X, call, grid, jax_only

_ENTRIES = call((2,))
_MASK = np.array([True, False, True])
_SCALE = Operand("scale", low=0)
_ROTATION = "jax.scipy.spatial.transform.Rotation"
_KEY = "jax.random.key(1)"


ROWS = [
    jax_only("nn.mish", [X], _ENTRIES),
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
        [X, _SCALE, Operand("translation")],
        grid((4,), (1,), (1,), method=["cubic", "linear", "lanczos3"]),
        "jax.image.scale_and_translate(x, (3,), (0,), scale, translation, **args)",
    ),
    jax_only(
        "random.truncated_normal",
        [Operand("lower", low=-3, high=0), Operand("upper", low=0, high=3)],
        call((), ()),
        f"jax.random.truncated_normal({_KEY}, lower, upper, (3,), lower.dtype)",
    ),
    jax_only("scipy.special.log_ndtr", [X], _ENTRIES),
    jax_only(
        "scipy.ndimage.map_coordinates",
        [X, Operand("at")],
        grid((4,), (2,), mode=["nearest", "constant", "wrap"]),
        "jax.scipy.ndimage.map_coordinates(x, [at], 1, **args)",
    ),
    jax_only(
        "scipy.spatial.transform.Rotation.from_rotvec",
        [Operand("rotvec")],
        call((3,)),
        f"{_ROTATION}.from_rotvec(rotvec).as_matrix()",
    ),
    jax_only(
        "scipy.spatial.transform.Rotation.as_rotvec",
        [Operand("angles")],
        call((3,)),
        f"{_ROTATION}.from_euler('xyz', angles).as_rotvec()",
    ),
]
