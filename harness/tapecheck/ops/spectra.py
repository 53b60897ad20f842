"""The transforms of `tf.signal`, and the functions of `tf.linalg`, that have no definition here."""

from tapecheck.ops.row import Operand, X, bare, call, grid

_A = Operand("a", structure="matrix")
_RHS = Operand("rhs")
_PARTS = [Operand("real"), Operand("imag")]
_SQUARE = call((2, 2)) + call((3, 3))


def _parts(complex_result: str) -> str:
    return f"(lambda z: (tf.math.real(z), tf.math.imag(z)))({complex_result})"


def _jax_parts(complex_result: str) -> str:
    return f"(lambda z: (z.real, z.imag))({complex_result})"


SIGNAL_ROWS = [
    bare(
        "signal.stft",
        [X],
        call((6,), frame_length=4, frame_step=2)
        + call((5,), frame_length=3, frame_step=2, pad_end=True)
        + call((5,), frame_length=3, frame_step=1, fft_length=3),
        _parts("tf.signal.stft(x, **args)"),
        outputs=2,
    ),
    bare(
        "signal.irfft2d",
        _PARTS,
        call((2, 2), (2, 2)) + call((2, 2), (2, 2), fft_length=[2, 3]),
        "tf.signal.irfft2d(tf.complex(real, imag), **args)",
        lambda args: f"jnp.fft.irfft2(jax.lax.complex(real, imag), {args.get('fft_length')})",
    ),
    bare(
        "signal.rfft3d",
        [X],
        call((2, 2, 2)) + call((1, 2, 3)),
        _parts("tf.signal.rfft3d(x)"),
        _jax_parts("jnp.fft.rfftn(x)"),
        outputs=2,
    ),
    bare(
        "signal.fft3d",
        _PARTS,
        call((1, 2, 3), (1, 2, 3)),
        _parts("tf.signal.fft3d(tf.complex(real, imag))"),
        _jax_parts("jnp.fft.fftn(jax.lax.complex(real, imag))"),
        outputs=2,
    ),
]

LINALG_ROWS = [
    bare("linalg.lu", [_A], _SQUARE, "tf.linalg.lu(a)[0]", "jax.scipy.linalg.lu_factor(a)[0]"),
    bare(
        "linalg.banded_triangular_solve",
        [Operand("bands"), _RHS],
        grid((2, 3), (3, 1), lower=[True, False], adjoint=[False, True]),
    ),
    # The sum of the eigenvalues' sines does not depend on their order.
    bare(
        "linalg.eigvals",
        [_A],
        _SQUARE,
        "tf.math.real(tf.reduce_sum(tf.sin(tf.linalg.eigvals(a))))",
        "jnp.sum(jnp.sin(jnp.linalg.eigvals(a))).real",
    ),
]
