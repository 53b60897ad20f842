"""Sparse and ragged ops. An operand holds the values, and the spelling builds the container."""

from itertools import product

from tapecheck.ops.arguments import int32, int64
from tapecheck.ops.row import SINGLE, Call, Op, Operand, Shape, X, bare, bare_xy, call, grid

# Three values in a 2 by 2 matrix. `_OTHER` shares one place with `_MATRIX`.
_MATRIX = "tf.SparseTensor([[0, 0], [0, 1], [1, 1]], x, [2, 2])"
_OTHER = "tf.SparseTensor([[0, 1], [1, 0]], y, [2, 2])"
_WITH_EMPTY_ROW = "tf.SparseTensor([[0, 0], [0, 1], [2, 1]], x, [3, 2])"
_IDS = "tf.SparseTensor([[0, 0], [0, 1], [1, 0]], np.int64([2, 0, 2]), [2, 2])"
_WEIGHTS = "tf.SparseTensor([[0, 0], [0, 1], [1, 0]], weights, [2, 2])"
# Rows of two, no and three values.
_RAGGED = "tf.RaggedTensor.from_row_splits(x, [0, 2, 2, 5])"
_FULL_ROWS = "tf.RaggedTensor.from_row_splits(x, [0, 2, 5])"
_SLICES = "tf.IndexedSlices(x, tf.constant([2, 0, 2]), tf.constant([3, 2]))"
_TO_CSR = "tf.raw_ops.SparseTensorToCSRSparseMatrix(indices={}, values={}, dense_shape=[2, 2])"
_CSR = _TO_CSR.format([[0, 0], [0, 1], [1, 1]], "x")
_OTHER_CSR = _TO_CSR.format([[0, 1], [1, 0]], "y")
_FACTOR = "tf.constant(0.75, x.dtype)"

_SEGMENTS = (
    call((3,), indices=int32([2, 0, 2]), segment_ids=int32([0, 0, 1]))
    + call((3, 2), indices=int64([1, 1, 0]), segment_ids=int64([0, 0, 2]))
    + call((3,), indices=int32([2, 0, 2]), segment_ids=int32([0, 0, 1]), num_segments=3)
    + call((3, 2), indices=int32([2, 0, 2]), segment_ids=int32([0, 0, 1]), sparse_gradient=True)
    + call((4, 2), indices=int32([3, 0]), segment_ids=int32([0, 1]))
    + call((4,), indices=int32([3, 0]), segment_ids=int32([0, 2]), num_segments=4)
)
_TWO_MATRICES = call((3,), (2,))
_BROADCAST = call((3,), (2, 2)) + call((3,), (2,)) + call((3,), (2, 1)) + call((3,), ())


def _sparse(
    name: str, calls: list[Call], given: str = f"{_MATRIX}, **args", after: str = ".values"
) -> Op:
    return bare_xy(f"sparse.{name}", calls, f"tf.sparse.{name}({given}){after}")


def _products(right: Shape, **args: bool) -> list[Call]:
    """Each factor is plain, transposed or adjoint, and the rules have a branch for each pair."""
    pairs = product(["", "transpose_a", "adjoint_a"], ["", "transpose_b", "adjoint_b"])
    return [Call(((3,), right), {flag: True for flag in pair if flag} | args) for pair in pairs]


def _dense(matrix: str) -> str:
    return f"tf.raw_ops.CSRSparseMatrixToDense(sparse_input={matrix}, type=x.dtype)"


def _compressed(kernel: str, calls: list[Call], spelling: str) -> Op:
    """A kernel on compressed sparse rows. It stands for `{}` in the spelling."""
    name = f"raw_ops.{kernel}"
    return bare_xy(name, calls, spelling.format(f"tf.{name}"), dtypes=SINGLE)


ROWS = [
    _sparse("to_dense", call((3,)), after=""),
    bare_xy("sparse.to_dense.default", call((3,), ()), f"tf.sparse.to_dense({_MATRIX}, y)"),
    _sparse("reduce_sum", grid((3,), axis=[1, 0, None], keepdims=[False, True]), after=""),
    _sparse("reduce_max", grid((3,), axis=[1, 0, None]), after=""),
    _sparse("softmax", call((3,))),
    _sparse("transpose", call((3,))),
    _sparse("retain", call((3,), to_retain=[True, False, True])),
    _sparse("slice", call((3,), start=[0, 1], size=[2, 1])),
    _sparse("reorder", call((3,)), "tf.SparseTensor([[1, 1], [0, 0], [0, 1]], x, [2, 2])"),
    bare_xy(
        "sparse.split",
        grid((3,), axis=[1, 0]),
        f"[s.values for s in tf.sparse.split({_MATRIX}, 2, axis)]",
        outputs=2,
    ),
    bare(
        "sparse.fill_empty_rows",
        [X, Operand("default_value")],
        call((3,), ()),
        f"tf.sparse.fill_empty_rows({_WITH_EMPTY_ROW}, default_value)[0].values",
    ),
    _sparse("add", _TWO_MATRICES, f"{_MATRIX}, {_OTHER}"),
    _sparse("concat", _TWO_MATRICES, f"1, [{_MATRIX}, {_OTHER}]"),
    *(_sparse(name, _TWO_MATRICES, f"{_MATRIX}, {_OTHER}") for name in ("minimum", "maximum")),
    bare_xy("sparse.add.dense", call((3,), (2, 2)), f"tf.sparse.add({_MATRIX}, y)"),
    bare_xy("SparseTensor.__mul__", _BROADCAST, f"({_MATRIX} * y).values"),
    bare_xy("SparseTensor.__truediv__", _BROADCAST, f"({_MATRIX} / y).values"),
    bare_xy(
        "sparse.sparse_dense_matmul",
        grid((3,), (2, 2), adjoint_a=[False, True], adjoint_b=[False, True]),
        f"tf.sparse.sparse_dense_matmul({_MATRIX}, y, **args)",
    ),
    *(bare_xy(f"sparse.segment_{name}", _SEGMENTS) for name in ("sum", "mean", "sqrt_n")),
    bare(
        "nn.embedding_lookup_sparse",
        [Operand("params"), Operand("weights", low=0)],
        grid((3, 2), (3,), combiner=["sum", "mean", "sqrtn"])
        + call((3, 2), (3,), combiner="sum", max_norm=1.1),
        f"tf.nn.embedding_lookup_sparse(params, {_IDS}, {_WEIGHTS}, **args)",
    ),
    bare(
        "RaggedTensor.to_tensor",
        [X, Operand("default_value")],
        call((5,), ()) + grid((5,), (), shape=[[3, 2], [4, 4]]) + call((5, 2), (2,)),
        f"{_RAGGED}.to_tensor(default_value, **args)",
    ),
    bare_xy("RaggedTensor.to_sparse", call((5,)) + call((5, 2)), f"{_RAGGED}.to_sparse().values"),
    bare_xy(
        "ragged.gather",
        grid((5,), indices=[[2, 0, 2], [1, 0]]) + call((5, 2), indices=[2, 2]),
        f"tf.gather({_RAGGED}, indices).values",
    ),
    *(
        bare_xy(f"ragged.{name}", grid((5,), axis=[1, 0]), f"tf.{name}({_FULL_ROWS}, axis)")
        for name in ("reduce_mean", "reduce_max", "reduce_prod")
    ),
    bare_xy("ragged.softmax", call((5,)), f"tf.nn.softmax({_FULL_ROWS}).values"),
    bare_xy("ragged.multiply", call((5,), (3, 1)), f"tf.multiply({_RAGGED}, y).values"),
    bare_xy("ragged.concat", grid((5,), axis=[1, 0]), f"tf.concat([{_RAGGED}] * 2, axis).values"),
    bare_xy("ragged.map_fn", call((5,)), f"tf.map_fn(tf.math.cumsum, {_RAGGED}).values"),
    bare_xy(
        "raw_ops.RaggedFillEmptyRows",
        call((3,), (), value_rowids=int64([0, 0, 2]), nrows=4),
        "tf.raw_ops.RaggedFillEmptyRows(values=x, default_value=y, **args).output_values",
    ),
    bare(
        "nn.safe_embedding_lookup_sparse",
        [Operand("params")],
        grid((3, 2), combiner=["mean", "sqrtn"]),
        f"tf.nn.safe_embedding_lookup_sparse(params, {_IDS}, **args)",
    ),
    bare_xy(
        "IndexedSlices.scalar_mul",
        call((3, 2), ()),
        f"tf.convert_to_tensor(tf.scalar_mul(y, {_SLICES}))",
    ),
    _compressed(
        "SparseMatrixAdd",
        _TWO_MATRICES,
        _dense(f"{{}}(a={_CSR}, b={_OTHER_CSR}, alpha={_FACTOR}, beta=2 * {_FACTOR})"),
    ),
    _compressed(
        "SparseMatrixSparseMatMul",
        _products((2,)),
        _dense(f"{{}}(a={_CSR}, b={_OTHER_CSR}, type=x.dtype, **args)"),
    ),
    _compressed(
        "SparseMatrixMatMul",
        _products((2, 2)) + _products((2, 2), transpose_output=True),
        f"{{}}(a={_CSR}, b=y, **args)",
    ),
    _compressed("SparseMatrixTranspose", call((3,)), _dense(f"{{}}(input={_CSR}, type=x.dtype)")),
    _compressed("SparseMatrixSoftmax", call((3,)), _dense(f"{{}}(logits={_CSR}, type=x.dtype)")),
    _compressed(
        "CSRSparseMatrixToSparseTensor",
        call((2, 2)),
        "{}(sparse_matrix=tf.raw_ops.DenseToCSRSparseMatrix("
        "dense_input=x, indices=np.int64([[0, 1], [1, 0]])), type=x.dtype).values",
    ),
]
