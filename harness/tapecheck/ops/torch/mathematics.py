"""PyTorch's linear algebra, special functions and Fourier transforms."""

from tapecheck.ops.minor.making import each
from tapecheck.ops.torch.making import rows

# With this weight, each column below the diagonal makes a reflection.
_REFLECTORS = "m.T, 2 / (1 + m.T.tril(-1).square().sum(0))"

_LINALG = (
    each("lu lu_factor cond", "a")
    + each("inv_ex lu_factor_ex", "a, check_errors=True")
    + each("norm matrix_norm vector_norm svdvals", "m")
    + f"""
cholesky_ex(s, check_errors=True)
cholesky(s, upper=True)
eigvals(a).abs().sum()
eig(a).eigenvectors.abs().square().prod()
eigvalsh(s, UPLO='U')
eigh(s, UPLO='U').eigenvalues
lu(m)
lu(tall)
lu_solve(*torch.linalg.lu_factor(a), m)
lu_solve(*torch.linalg.lu_factor(a), tall, left=False, adjoint=True)
solve(a, v)
solve(a, tall, left=False)
solve_ex(a, m, check_errors=True)
solve_triangular(a, tall, upper=False, left=False, unitriangular=True)
lstsq(tall, c).solution
lstsq(tall, c, driver='gelsd').residuals
pinv(s, hermitian=True)
matrix_power(a, 3)
matrix_power(a, -2)
matrix_norm(m, 'nuc')
matrix_norm(m, -2)
vector_norm(m, -1.5)
vector_norm(m, -torch.inf, dim=1)
cond(a, 'fro')
multi_dot([a, m, x])
vecdot(m, n)
vander(x)
householder_product({_REFLECTORS})
tensorinv(a[:, None], 2)
tensorsolve(a[:, None], v[:, None])
"""
)
_OLDER_LINALG = f"""
cholesky_inverse(a.tril())
cholesky_inverse(a.triu(), upper=True)
cholesky_solve(m, a.tril())
cholesky_solve(m, a.triu(), upper=True)
pinverse(m)
matrix_exp(a)
ormqr({_REFLECTORS}, c)
ormqr({_REFLECTORS}, c, left=False, transpose=True)
lu_unpack(*torch.linalg.lu_factor(m))
svd(m).S
"""
_SPECIAL = (
    each("erfcx log_ndtr ndtr", "x")
    + """
entr(p)
polygamma(2, p)
xlog1py(x, 2.0)
multigammaln(p + 1, 2)
"""
)
_FOURIER = (
    each("fft2 fftn ifft2 ifftn rfft2 rfftn ihfft ihfft2 ihfftn fftshift ifftshift", "m")
    + each("hfft hfft2 hfftn irfft2 irfftn", "torch.complex(m, n)")
    + each("fft ifft rfft ihfft", "x, n=4, norm='ortho'")
    + each("hfft irfft", "torch.complex(x, y), n=5, norm='forward'")
    + each("fftn rfftn ihfftn", "m, s=(4, 3), dim=(1, 0)")
    + each("hfftn irfftn", "torch.complex(m, n), s=(2, 3), dim=(1, 0)")
)

ROWS = [
    *rows("torch.linalg", _LINALG, "joined({})"),
    *rows("torch", _OLDER_LINALG, "joined({})"),
    *rows("torch.special", _SPECIAL),
    *rows("torch.fft", _FOURIER, "joined({})"),
]
