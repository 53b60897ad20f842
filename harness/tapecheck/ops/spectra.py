"""The transforms of `tf.signal`, and the functions of `tf.linalg`, that have no definition here."""

from tapecheck.ops.row import Call, Op, Operand, Spelling, X, bare, bare_xy, call, grid

_A = Operand("a", structure="matrix")
_RHS = Operand("rhs")
_BETA = Operand("beta", low=0, high=20)
_PARTS = [Operand("real"), Operand("imag")]
_JAX_JOINED = "jax.lax.complex(real, imag)"
_SQUARE = call((2, 2)) + call((3, 3))


def _to_real(name: str, calls: list[Call], jax: Spelling | None = None) -> Op:
    tf = f"tf.signal.{name}(tf.complex(real, imag), **args)"
    return bare(f"signal.{name}", _PARTS, calls, tf, jax)


def _to_complex(name: str, calls: list[Call], jax: str | None = None) -> Op:
    """It returns the two parts, and calls with two shapes take them."""
    is_real = len(calls[0].shapes) == 1
    operands, given = ([X], "x") if is_real else (_PARTS, "tf.complex(real, imag)")
    tf = f"(lambda z: (tf.math.real(z), tf.math.imag(z)))(tf.signal.{name}({given}, **args))"
    jax = jax and f"(lambda z: (z.real, z.imag))({jax})"
    return bare(f"signal.{name}", operands, calls, tf, jax, outputs=2)


ROWS = [
    _to_complex(
        "stft",
        call((6,), frame_length=4, frame_step=2)
        + call((5,), frame_length=3, frame_step=2, pad_end=True)
        + call((5,), frame_length=3, frame_step=1, fft_length=3),
    ),
    _to_complex("fft3d", call((1, 2, 3), (1, 2, 3)), f"jnp.fft.fftn({_JAX_JOINED})"),
    _to_complex("ifft3d", call((1, 2, 3), (1, 2, 3)), f"jnp.fft.ifftn({_JAX_JOINED})"),
    *(_to_complex(name, call((2, 3), (2, 3))) for name in ("fftnd", "ifftnd")),
    _to_real(
        "irfft2d",
        call((2, 2), (2, 2)) + call((2, 2), (2, 2), fft_length=[2, 3]),
        lambda args: f"jnp.fft.irfft2({_JAX_JOINED}, {args.get('fft_length')})",
    ),
    _to_real("irfft3d", call((1, 2, 2), (1, 2, 2)), f"jnp.fft.irfftn({_JAX_JOINED})"),
    _to_complex("rfft3d", call((2, 2, 2)) + call((1, 2, 3)), "jnp.fft.rfftn(x)"),
    _to_complex("rfftnd", call((2, 4))),
    _to_real("irfftnd", call((2, 3), (2, 3))),
    _to_real("inverse_stft", call((2, 3), (2, 3), frame_length=4, frame_step=2)),
    *(bare_xy(f"signal.{name}", call((3,))) for name in ("fftshift", "ifftshift")),
    bare_xy("signal.idct", grid((3,), type=[2, 3], norm=[None, "ortho"])),
    bare_xy("signal.mdct", grid((8,), frame_length=4, pad_end=[False, True])),
    bare_xy("signal.inverse_mdct", call((3, 2))),
    bare_xy("signal.mfccs_from_log_mel_spectrograms", call((1, 4))),
    bare_xy("signal.overlap_and_add", grid((2, 3), frame_step=[2, 4])),
    *(
        bare(f"signal.{name}", [_BETA], call(()), f"tf.signal.{name}(4, beta, beta.dtype)")
        for name in ("kaiser_window", "kaiser_bessel_derived_window")
    ),
    # By its kernel's name, since a rule has other tapes imitate `linalg.lu` and its lack.
    bare(
        "linalg.lu", [_A], _SQUARE, "tf.raw_ops.Lu(input=a)[0]", "jax.scipy.linalg.lu_factor(a)[0]"
    ),
    bare(
        "linalg.banded_triangular_solve",
        [Operand("bands"), _RHS],
        grid((2, 3), (3, 1), lower=[True, False], adjoint=[False, True])
        + call((2, 1, 2, 3), (2, 3, 1)),
    ),
    *(
        bare(f"linalg.{name}", [_A], call((2, 2)), f"tf.linalg.{name}(a, [1, 0])")
        for name in ("lu_reconstruct", "lu_matrix_inverse")
    ),
    bare("linalg.lu_solve", [_A, _RHS], call((2, 2), (2, 1)), "tf.linalg.lu_solve(a, [1, 0], rhs)"),
    bare(
        "linalg.logm",
        [Operand("a", structure="positive_definite")],
        call((2, 2)),
        "tf.math.real(tf.linalg.logm(tf.complex(a, 0 * a)))",
    ),
    bare(
        "linalg.eigh_tridiagonal",
        [Operand("alpha"), Operand("beta")],
        call((2,), (1,)),
        slowness=50,
    ),
    bare_xy("linalg.normalize", call((3,)) + call((2, 2), ord=1, axis=1), outputs=2),
    bare_xy("linalg.tensor_diag", call((2,))),
    bare_xy("linalg.tensor_diag_part", call((2, 2))),
    bare_xy("math.segment_prod", call((3,), segment_ids=[0, 0, 2])),
    # The squared moduli of the eigenvectors, weighted so, depend on neither order nor phase.
    bare(
        "linalg.eig",
        [_A],
        _SQUARE,
        "(lambda w, v: tf.reduce_sum(tf.math.real(w * v * tf.math.conj(v)), 1))(*tf.linalg.eig(a))",
    ),
    # Sorted, they have a kink wherever the eigenvalues themselves do.
    bare(
        "linalg.eigvals",
        [_A],
        _SQUARE,
        "tf.sort(tf.math.real(tf.linalg.eigvals(a)))",
        "jnp.sort(jnp.linalg.eigvals(a).real)",
    ),
]
