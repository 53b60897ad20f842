"""Discrete Fourier and cosine transforms, each as the product with its matrix."""

from functools import lru_cache

import numpy as np
from flint import acb, arb, ctx, fmpq

from tapecheck.ops.balls import Balls, real
from tapecheck.ops.row import Argument


def _fitted(x: Balls, length: int) -> Balls:
    """Cropped, or padded with zeros, along the last axis."""
    zeros = np.zeros((*x.shape[:-1], max(length - x.shape[-1], 0)), object)
    return np.concatenate([x[..., :length], zeros], -1)


@lru_cache(maxsize=256)
def _roots_of_unity(length: int, sign: int, precision: int) -> Balls:
    """exp(sign 2 pi i jk / length). The precision is an argument so that the cache sees it."""
    turns = [arb.sin_cos_pi_fmpq(fmpq(2 * sign * k, length)) for k in range(length)]
    roots = np.array([acb(cosine, sine) for sine, cosine in turns], object)
    return roots[np.outer(range(length), range(length)) % length]


def dft(x: Balls, length: int | None = None, inverse: bool = False) -> Balls:
    """Along the last axis."""
    length = length or x.shape[-1]
    spectrum = _fitted(x, length) @ _roots_of_unity(length, 1 if inverse else -1, ctx.prec)
    return spectrum / length if inverse else spectrum


def columns_dft(x: Balls, length: int | None = None, inverse: bool = False) -> Balls:
    return np.swapaxes(dft(np.swapaxes(x, -1, -2), length, inverse), -1, -2)


def real_dft(x: Balls, fft_length: Argument = None) -> Balls:
    """The frequencies from 0 to the highest. The others are their conjugates."""
    length = x.shape[-1] if fft_length is None else int(fft_length[-1])
    return dft(x, length)[..., : length // 2 + 1]


def inverse_real_dft(spectrum: Balls, fft_length: Argument = None) -> Balls:
    """A frequency counts twice, for its conjugate, unless it is its own conjugate."""
    length = 2 * (spectrum.shape[-1] - 1) if fft_length is None else int(fft_length[0])
    counts = [1 if 2 * k in (0, length) else 2 for k in range(length // 2 + 1)]
    weighted = _fitted(spectrum, len(counts)) * np.array(counts, object)
    return real(dft(weighted, length, inverse=True))


def _cosine_weight(kind: int, j: int, k: int, length: int, orthonormal: bool) -> arb:
    """How much of input j goes to output k."""
    if kind == 1:
        return (1 if j in (0, length - 1) else 2) * arb.cos_pi_fmpq(fmpq(j * k, length - 1))
    # Types 2, 3 and 4 sample the inputs, the outputs, or both, half a step off the grid.
    time, frequency = 2 * j + (kind != 3), 2 * k + (kind != 2)
    cosine = arb.cos_pi_fmpq(fmpq(time * frequency, 4 * length))
    if orthonormal:
        return cosine * (arb(2 if time and frequency else 1) / length).sqrt()
    return cosine * (2 if time else 1)


@lru_cache(maxsize=256)
def _cosines(kind: int, length: int, orthonormal: bool, precision: int) -> Balls:
    cells = range(length)
    return np.array(
        [[_cosine_weight(kind, j, k, length, orthonormal) for k in cells] for j in cells], object
    )


def dct(x: Balls, type: int = 2, n: int | None = None, norm: str | None = None) -> Balls:
    length = n or x.shape[-1]
    return _fitted(x, length) @ _cosines(type, length, norm == "ortho", ctx.prec)
