"""The matrix functions keep hundreds of bits a tiny step away from degenerate matrices."""

import numpy as np
import pytest
from flint import acb, arb, ctx

from tapecheck.ops.balls import adjoint, each
from tapecheck.ops.exact import matrices, spectral

PRECISION = 480
STEP = arb(2) ** -132
# A second difference divides by the square of the step, and needs 80 bits after that.
NEGLIGIBLE = arb(2) ** -(2 * 132 + 80)


@pytest.fixture(autouse=True)
def _precision():
    with ctx.workprec(PRECISION):
        yield


def balls(entries):
    return each(lambda z: acb(z) if isinstance(z, complex) else arb(z))(np.array(entries))


def nudged(entries):
    a = balls(entries)
    return a + STEP * balls(np.random.default_rng(0).uniform(0.5, 2, a.shape))


def assert_close(found, expected):
    assert all(abs(error) < NEGLIGIBLE for error in np.ravel(found - expected))


def is_undefined(x):
    return not any(z.is_finite() for z in np.ravel(x))


POSITIVE_SPECTRA = {
    "identity": np.eye(5),
    "repeated": np.ones((4, 4)) + np.eye(4),
    "jordan": np.eye(3) + np.eye(3, k=1),
    "complex": np.array([[2, 1j, 0], [-1j, 2, 0], [0, 0, 3]]),
}
degenerate = pytest.mark.parametrize("a", POSITIVE_SPECTRA.values(), ids=POSITIVE_SPECTRA)


@degenerate
def test_square_root_squares_to_the_matrix(a):
    for point in (balls(a), nudged(a)):
        root = spectral.sqrtm(point)
        assert_close(root @ root, point)
        assert np.trace(root).real > 0


@pytest.mark.parametrize("a", [[[1, 1], [1, 1]], [[-1, 0], [0, -1]], [[0, 1], [1, 0]]])
def test_square_root_is_undefined_on_the_cut(a):
    assert is_undefined(spectral.sqrtm(balls(np.array(a, float))))


@degenerate
def test_eigenvalues_have_the_power_sums_of_the_matrix(a):
    point = nudged(a)
    hermitian = (point + adjoint(point)) / 2
    values = spectral.eigenvalues(hermitian)
    for power in range(1, len(a) + 1):
        assert_close(sum(values**power), np.trace(np.linalg.matrix_power(hermitian, power)))


@degenerate
def test_spectral_norm_is_the_largest_singular_value(a):
    point = nudged(a)
    values = spectral.singular_values(point)
    assert_close(np.prod(values), abs(matrices.det(point)))
    assert_close(spectral.spectral_norm(point), values[0])


def test_spectral_norm_is_defined_where_smaller_singular_values_meet():
    assert_close(spectral.spectral_norm(balls(np.ones((4, 4)))), 4)
    assert_close(spectral.spectral_norm(balls(np.ones((4, 4)) + np.eye(4))), 5)


@pytest.mark.parametrize("a", [np.eye(3), np.ones((4, 4)) + np.eye(4), np.zeros((2, 2))])
def test_equal_eigenvalues_have_no_derivative(a):
    assert is_undefined(spectral.eigenvalues(balls(a)))
    assert is_undefined(spectral.singular_values(balls(a)))
    assert is_undefined(spectral.ranked_eigenvectors(balls(a))[1])
    assert is_undefined(spectral.ranked_singular_vectors(balls(a))[1])


def test_ranked_vectors_of_a_known_matrix():
    # The vectors are (1, -1) and (1, 1), for the values 1 and 3.
    a = balls([[2.0, 1.0], [1.0, 2.0]])
    assert_close(spectral.ranked_eigenvectors(a)[1], balls([[1.5, 0.5], [0.5, 1.5]]))
    assert_close(spectral.ranked_singular_vectors(a)[1], balls([[1.5, -0.5], [-0.5, 1.5]]))


@pytest.mark.parametrize(
    ("a", "rank"),
    [(np.eye(5), 5), (np.ones((3, 4)), 1), (np.diag([1.0, 1, 0, 0]), 2), (np.ones((2, 2)) * 1j, 1)],
)
def test_pseudo_inverse_keeps_the_rank_after_a_step(a, rank):
    point = nudged(a)
    inverse = spectral.pseudo_inverse(point, cutoff=1e-10)
    assert_close(inverse @ point @ inverse, inverse)
    for projector in (point @ inverse, inverse @ point):
        assert_close(projector, adjoint(projector))
        assert_close(np.trace(projector), rank)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_determinant_of_a_step_from_rank_one(size):
    # The eigenvalues of ones + step * identity are size + step, and step for all the others.
    a = balls(np.ones((size, size))) + STEP * np.identity(size, object)
    assert_close(matrices.det(a), (size + STEP) * STEP ** (size - 1))


def test_qr_has_orthonormal_columns_and_a_positive_diagonal():
    a = nudged([[0, 1j], [-1, 0], [0, 1]])
    q, r = matrices.qr(a)
    assert_close(q @ r, a)
    assert_close(adjoint(q) @ q, np.identity(2, object))
    assert all(pivot.real > 0 for pivot in r.diagonal())
